// Batch norm with its add and activation. The kernels are the project's own: cuDNN's take neither
// half parameters, which O3 needs, nor every channel count, and cannot fold in the gradient's add.
#include "common/cuda/arithmetic.hpp"
#include "common/planning/batch_norm_arguments.hpp"

#include <bench_host/workspace.hpp>

#include <optional>

namespace bh::planning {

namespace {

/// In a dense block each batch norm reads what the one before it read, and one more part. It sums
/// only the new part, and stores the totals of all for the next.
struct SharedSums {
  SharedSums(Lowering& lowering, const Node& norm, const std::vector<std::int32_t>& x)
      : rows(rows_of(lowering.graph.input(norm, 0))), new_parts(x) {
    const Shape shape{2 * rows.channels};
    if (const auto found = lowering.totals.find({x.begin(), x.end() - 1});
        found != lowering.totals.end()) {
      known = found->second;
      new_parts = {x.back()};
      rows.channels = lowering.graph.tensors[x.back()].shape.c;
      ready = lowering.sums.contains(x.back()) ? lowering.sums[x.back()] : -1;
    }
    lowering.totals[x] = totals = lowering.graph.add(
        {norm.layer + ".totals", shape, BH_F64, BH_PLAIN, BH_INTERNAL, channels_last(shape)});
  }

  void gather(cuda::BatchNormForward& args, const Call& call, const cuda::Reducer& reducer) const {
    auto* sums = static_cast<double*>(ready >= 0 ? call.at(ready) : call.zeroed);
    if (ready < 0) {
      cuda::add_statistics(rows, call.parts(new_parts), sums, reducer, call.stream());
    }
    args.sums = sums;
    args.known_channels = static_cast<int>(args.rows.channels - rows.channels);
    args.known_totals = call.at<double>(known);
    args.totals = call.at<double>(totals);
  }

  cuda::Rows rows; ///< Of the parts in `new_parts`.
  std::vector<std::int32_t> new_parts;
  std::int32_t ready = -1; ///< Their sums, if a convolution left them.
  std::int32_t known = -1;
  std::int32_t totals = -1;
};

} // namespace

bool will_be_summed_alone(const Lowering& lowering, std::int32_t part) {
  const auto is_norm = [&](std::int32_t node) {
    return lowering.graph.nodes[node].op == "batch_norm";
  };
  return std::ranges::any_of(lowering.consumers[part], [&](std::int32_t reader) {
    const std::int32_t joined = result_of(lowering.graph, reader);
    const std::vector<std::int32_t> parts = parts_of(lowering.views, joined);
    return parts.back() == part && lowering.totals.contains({parts.begin(), parts.end() - 1}) &&
           std::ranges::any_of(lowering.consumers[joined], is_norm);
  });
}

/// Where the fusion has a "conv", this gives only what follows that, and takes the channel sums
/// from `Call::zeroed`, with the shortcut's after them.
Launch lower_batch_norm(Lowering& lowering, const Fusion& fusion) {
  const Graph& graph = lowering.graph;
  const Node& norm = graph.nodes[fusion.anchor];
  const std::int32_t y = result_of(graph, fusion.nodes().back());
  const std::int32_t mask = add_mask(lowering, fusion);
  const std::int32_t shortcut = fusion.node("shortcut");
  const std::int32_t residual = shortcut >= 0
                                    ? graph.nodes[shortcut].inputs[0]
                                    : other_term(graph, fusion.node("add"), norm.outputs[0]);
  const std::vector<std::int32_t> x = parts_of(lowering.views, norm.inputs[0]);
  Launch launch{
      {}, x, "batch_norm kernels", lowering.reducer.scratch_bytes(rows_of(graph.input(norm, 0)))};
  launch.tensors.insert(launch.tensors.end(), {residual, y, mask});
  launch.reuses = {{y, x[0]}, {y, residual}};
  add_parameters(norm, launch.tensors);
  if (shortcut >= 0) {
    add_parameters(graph.nodes[shortcut], launch.tensors);
  }
  std::optional<SharedSums> shared;
  if (norm.op == "batch_norm" && x.size() > 1 && (lowering.flags & BH_DETERMINISTIC) == 0 &&
      suits_channel_sums(graph.input(norm, 0))) {
    shared.emplace(lowering, norm, x);
    launch.tensors.insert(launch.tensors.end(), {shared->known, shared->totals});
    launch.zeroed_bytes = shared->ready < 0 ? cuda::channel_sums_bytes(shared->rows.channels) : 0;
  }
  launch.run = [=, summed = fusion.has("conv"), relu = fusion.has("relu"),
                activation = fusion.node("activation"),
                reducer = lowering.reducer](const Call& call) {
    cuda::BatchNormForward args = arguments_of(norm, call);
    args.sums = summed ? static_cast<double*>(call.zeroed) : nullptr;
    args.residual = call.at(residual);
    args.y = call.at(y);
    args.relu = relu;
    args.mask = call.at<std::uint8_t>(mask);
    if (shared) {
      shared->gather(args, call, reducer);
    }
    if (activation >= 0) {
      cuda::batch_norm_activation(args, Activation(call.graph.nodes[activation]), call.at(x[0]),
                                  call.with_scratch(reducer), call.stream());
    } else if (shortcut >= 0) {
      cuda::BatchNormForward other = arguments_of(call.graph.nodes[shortcut], call);
      other.sums = args.sums + cuda::channel_sums_bytes(args.rows.channels) / sizeof(double);
      cuda::batch_norm_pair(args, call.at(x[0]), other, reducer, call.stream());
    } else {
      cuda::batch_norm(args, call.parts(x), call.with_scratch(reducer), call.stream());
    }
  };
  return launch;
}

/// Likewise where the fusion has a "dgrad".
Launch lower_batch_norm_backward(Lowering& lowering, const Fusion& fusion) {
  const Graph& graph = lowering.graph;
  const Node& norm = graph.nodes[fusion.anchor];
  const bool summed = fusion.has("dgrad");
  const std::int32_t add = fusion.node("add_dy");
  const std::int32_t relu = fusion.node("relu_backward");
  std::int32_t dy = norm.inputs[0];
  std::int32_t other_dy = -1;
  std::int32_t mask = -1;
  std::int32_t masked_dy = -1;
  if (relu >= 0 && !summed) {
    dy = graph.nodes[add >= 0 ? add : relu].inputs[0];
    other_dy = other_term(graph, add, dy);
    mask = mask_of(lowering, relu);
    const bool wanted =
        graph.input(norm, 0).role != BH_INTERNAL || lowering.consumers[norm.inputs[0]].size() > 1;
    masked_dy = wanted || add >= 0 ? norm.inputs[0] : -1;
  }

  const std::vector<std::int32_t> x = parts_of(lowering.views, norm.inputs[1]);
  const std::int32_t addend = other_term(graph, fusion.node("add_dx"), norm.outputs[0]);
  const std::int32_t last = fusion.node_or_anchor("add_dx");
  std::vector<std::int32_t> dx =
      fusion.has("slice") ? lowering.consumers[result_of(graph, last)] : std::vector{last};
  std::ranges::transform(dx, dx.begin(), [&](auto node) { return result_of(graph, node); });

  const cuda::Rows rows = rows_of(graph.input(norm, 0));
  const Fusion::Recompute recompute = fusion.recompute;
  const auto run = [=, reducer = lowering.reducer](const Call& call) {
    cuda::BatchNormBackward args = backward_arguments_of(norm, call);
    args.dy = call.at(dy);
    args.other_dy = call.at(other_dy);
    args.mask = call.at<std::uint8_t>(mask);
    args.masked_dy = call.at(masked_dy);
    args.addend = call.at(addend);
    args.sums = summed ? static_cast<double*>(call.zeroed) : nullptr;
    args.recompute = {call.at(recompute.y), call.at(recompute.beta)};
    cuda::batch_norm_backward(args, call.parts(x), call.parts(dx), call.with_scratch(reducer),
                              call.stream());
  };
  std::vector<std::int32_t> tensors{
      masked_dy,       dy,          other_dy,      mask, addend, norm.outputs[1],
      norm.outputs[2], recompute.y, recompute.beta};
  tensors.insert(tensors.end(), norm.inputs.begin() + 2, norm.inputs.end());
  tensors.insert(tensors.end(), x.begin(), x.end());
  tensors.insert(tensors.end(), dx.begin(), dx.end());
  Launch launch{run, tensors, "batch_norm_backward kernels", lowering.reducer.scratch_bytes(rows)};
  launch.reuses = {{masked_dy, dy},
                   {recompute.y, x[0]},
                   {dx[0], masked_dy >= 0 ? masked_dy : dy},
                   // Other threads read a part that was concatenated twice.
                   {dx[0], std::ranges::count(x, x[0]) == 1 ? x[0] : -1}};
  return launch;
}

/// What follows the fusion's "dgrad", whose sums are at `Call::zeroed`. The shortcut's go after
/// them.
Launch lower_batch_norm_backward_pair(Lowering& lowering, const Fusion& fusion) {
  const Node& norm = lowering.graph.nodes[fusion.anchor];
  const Node& shortcut = lowering.graph.nodes[fusion.node("shortcut")];
  const std::uint64_t sums_bytes = cuda::channel_sums_bytes(lowering.graph.input(norm, 0).shape.c);
  const auto run = [=, reducer = lowering.reducer](const Call& call) {
    const auto operands_of = [&](const Node& node) {
      return std::pair<const void*, void*>{call.at(node.inputs[1]), call.at(node.outputs[0])};
    };
    std::array args{backward_arguments_of(norm, call), backward_arguments_of(shortcut, call)};
    auto* sums = static_cast<double*>(offset_by(call.zeroed, sums_bytes));
    cuda::add_gradient_sums(args[1], call.parts({shortcut.inputs[1]}), sums, reducer,
                            call.stream());
    args[0].sums = static_cast<double*>(call.zeroed);
    args[1].sums = sums;
    cuda::batch_norm_backward_pair(args, {operands_of(norm), operands_of(shortcut)}, reducer,
                                   call.stream());
  };
  Launch launch{run, tensors_of(norm), "batch_norm_backward kernels"};
  std::ranges::copy(tensors_of(shortcut), std::back_inserter(launch.tensors));
  launch.zeroed_bytes = sums_bytes;
  launch.reuses = {{norm.outputs[0], norm.inputs[0]},
                   {norm.outputs[0], norm.inputs[1]},
                   {shortcut.outputs[0], shortcut.inputs[1]}};
  return launch;
}

Launch lower_activation_batch_norm_backward(Lowering& lowering, const Fusion& fusion) {
  const Graph& graph = lowering.graph;
  const Node& norm = graph.nodes[fusion.anchor];
  const Node& activation = graph.nodes[fusion.node("activation_backward")];
  const std::int32_t dy = activation.inputs[0];
  const auto saves_mean = [&](std::int32_t node) {
    return std::ranges::count(graph.nodes[node].outputs, norm.inputs[3]) > 0;
  };
  const std::int32_t beta =
      graph.nodes[*std::ranges::find_if(lowering.consumers[norm.inputs[1]], saves_mean)].inputs[2];
  const cuda::Rows rows = rows_of(graph.input(norm, 0));
  const std::int32_t y = fusion.recompute.y;
  const auto run = [=, function = Activation(activation),
                    reducer = lowering.reducer](const Call& call) {
    cuda::BatchNormBackward args = backward_arguments_of(norm, call);
    args.dy = call.at(dy);
    args.recompute = {call.at(y), call.at(beta)};
    cuda::activation_batch_norm_backward(args, function, call.at(norm.inputs[1]),
                                         call.at(norm.outputs[0]), call.with_scratch(reducer),
                                         call.stream());
  };
  Launch launch{run, tensors_of(norm), "batch_norm_backward kernels",
                lowering.reducer.scratch_bytes(rows)};
  launch.tensors[0] = dy;
  launch.tensors.insert(launch.tensors.end(), {beta, y});
  launch.reuses = {{y, norm.inputs[1]}, {norm.outputs[0], dy}, {norm.outputs[0], norm.inputs[1]}};
  return launch;
}

} // namespace bh::planning
