// Convolutions and linear layers, with their epilogues, on any library's engines.
#include "common/planning/rules.hpp"
#include "common/planning/shortcut.hpp"

namespace bh::planning {
namespace {

/// A linear layer as a 1x1 convolution over one pixel that holds all of a sample.
Window flattened(Window window) {
  window.x = {window.x.n, window.x.c * window.x.h * window.x.w};
  window.kernel = {1, 1};
  return window;
}

/// Where the windows are large patches side by side, as in a ViT, a line of one becomes a pixel,
/// and a row of them a sample. The stride is then 1, which every engine takes.
Window with_patches_as_columns(Window window) {
  constexpr std::int64_t min_side = 5;
  const Pair side = window.kernel;
  if (side.w >= min_side && window.stride.h == side.h && window.stride.w == side.w &&
      window.x.h == window.y.h * side.h && window.x.w == window.y.w * side.w &&
      window.pad.h + window.pad.w == 0 && window.dilation.h * window.dilation.w == 1 &&
      window.groups == 1) {
    window.x = {window.y.n * window.y.h, window.x.c * side.w, side.h, window.y.w};
    window.y = {window.x.n, window.y.c, 1, window.y.w};
    window.kernel = {side.h, 1};
    window.stride = {1, 1};
  }
  return window;
}

Problem problem_of(const Lowering& lowering, const Node& node) {
  const Graph& graph = lowering.graph;
  const bh_dtype dtype = graph.input(node, 0).dtype;
  const bool tf32 = dtype == BH_F32 && (lowering.flags & BH_ALLOW_TF32) != 0;
  // cuDNN's good fp32 engines transpose their operands, and the rest can be 40 times slower.
  // Without tensor cores the fastest also transform them, which takes nearly three times as much
  // again.
  const std::uint64_t copies = dtype == BH_F32 && !tf32 ? 4 : 2;
  const std::uint64_t own_bytes =
      graph.input(node, 0).bytes() + graph.input(node, 1).bytes() + graph.output(node, 0).bytes();
  Problem problem{.window = window_of(graph, node),
                  .pass = pass_of(node),
                  .linear = node.op.starts_with("linear"),
                  .dtype = dtype,
                  .tf32 = tf32,
                  .deterministic = (lowering.flags & BH_DETERMINISTIC) != 0,
                  .workspace_cap = std::max(lowering.workspace_cap, copies * own_bytes)};
  const std::int64_t channels = problem.window.x.c;
  if (problem.window.groups == 1) {
    problem.window.x.c = cuda::padded(problem.window.x.c);
    problem.window.y.c = cuda::padded(problem.window.y.c);
  }
  if (problem.linear) {
    problem.window = flattened(problem.window);
  } else if (problem.pass != Pass::data) {
    problem.window = with_patches_as_columns(problem.window);
  }
  problem.few_channels = !problem.linear && channels <= 4 && problem.window.x.c <= 8;
  return problem;
}

const Engine& tune(Lowering& lowering, const Node& node, const Problem& problem,
                   const Engine& fallback = {}) {
  try {
    return lowering.tuner.choose(problem, lowering.trials, fallback);
  } catch (const Error& error) {
    throw Error("cannot run " + node.layer + " (" + node.op + "): " + error.what(), error.status());
  }
}

std::int32_t bias_of(const Node& node) { return optional_tensor(node.inputs, 2); }

/// An Affine with tensors in place of addresses.
struct AffineTensors {
  cuda::Affine affine = {};
  std::vector<std::int32_t> norm = {}; ///< Gamma, beta, and the running mean and variance.

  cuda::Affine at(const Call& call) const {
    cuda::Affine bound = affine;
    if (!norm.empty()) {
      bound.gamma = call.at(norm[0]);
      bound.beta = call.at(norm[1]);
      bound.running_mean = call.at(norm[2]);
      bound.running_variance = call.at(norm[3]);
    }
    return bound;
  }
};

/// A convolution or a linear layer, with the batch_norm_inference of its result if it has one.
struct AffineProduct {
  AffineProduct(const Graph& graph, std::int32_t product, std::int32_t norm)
      : node(graph.nodes[product]), map{{static_cast<int>(graph.output(node, 0).shape.c)}} {
    if (norm >= 0) {
      const Node& normalises = graph.nodes[norm];
      map.norm = {normalises.inputs.begin() + 1, normalises.inputs.end()};
      map.affine.parameter_dtype = graph.input(normalises, 1).dtype;
      map.affine.eps = static_cast<float>(normalises.number("eps"));
    }
  }

  Shortcut at(const Call& call) const {
    return {call.at(node.inputs[0]), call.at(node.inputs[1]), call.at(bias_of(node)), map.at(call)};
  }

  Node node;
  AffineTensors map;
};

/// An Epilogue with tensors in place of addresses, each -1 if it has none.
struct EpilogueTensors {
  EpilogueKind kind = EpilogueKind::none;
  std::int32_t result = -1;
  std::int32_t bias = -1;
  bool relu = false;
  std::int32_t new_mask = -1;
  std::int32_t addend = -1;
  std::int32_t mask = -1;
  std::vector<std::int32_t> x = {};
  std::int32_t mean = -1;
  std::int32_t dbias = -1;
  AffineTensors map = AffineTensors();
  std::int32_t gelu_input = -1;
  Gating gelu = Gating::none;
  std::optional<AffineProduct> shortcut = {};
};

/// One kernel for both convolutions competes with the best for each.
const Engine& tune_with_shortcut(Lowering& lowering, const Node& node, Problem problem,
                                 const Node& shortcut) {
  Problem adding = problem_of(lowering, shortcut);
  adding.result_dtype = problem.result_dtype;
  adding.epilogue = EpilogueKind::add_affine;
  adding.biased = bias_of(shortcut) >= 0;
  const Engine& first = tune(lowering, node, problem);
  const Engine& second = tune(lowering, shortcut, adding);
  Engine both = one_after_the_other(problem, first, second);
  // The engines are named in the order of their nodes.
  both.name = node.outputs[0] < shortcut.outputs[0] ? first.name + " + " + second.name
                                                    : second.name + " + " + first.name;
  problem.shortcut = adding.window;
  return tune(lowering, node, problem, both);
}

Launch launch_of(Lowering& lowering, const Node& node, const EpilogueTensors& epilogue) {
  Problem problem = problem_of(lowering, node);
  problem.result_dtype = lowering.graph.tensors[epilogue.result].dtype;
  problem.epilogue = epilogue.kind;
  problem.biased = epilogue.bias >= 0;
  problem.gelu = epilogue.gelu;
  const Engine engine = epilogue.shortcut
                            ? tune_with_shortcut(lowering, node, problem, epilogue.shortcut->node)
                            : tune(lowering, node, problem);
  const bool summed = epilogue.kind == EpilogueKind::statistics || epilogue.mean >= 0;
  // The engines take the window's dy first, and for a transposed convolution that is its x.
  const bool swapped = problem.pass == Pass::weights && is_transposed(node);
  const std::array in{node.inputs[swapped ? 1 : 0], node.inputs[swapped ? 0 : 1]};
  const bool reversed = engine.reversible && lowering.written_in_order.contains(in[0]);
  if (!reversed) {
    lowering.written_in_order.insert(epilogue.result);
  }
  const auto run = [=](const Call& call) {
    const Epilogue operands{
        .bias = call.at(epilogue.bias),
        .relu = epilogue.relu,
        .new_mask = call.at<std::uint8_t>(epilogue.new_mask),
        .addend = call.at(epilogue.addend),
        .mask = call.at<std::uint8_t>(epilogue.mask),
        .x = call.parts(epilogue.x),
        .mean = call.at<float>(epilogue.mean),
        .sums = summed ? static_cast<double*>(call.zeroed) : nullptr,
        .dbias = epilogue.dbias >= 0 ? call.destination(epilogue.dbias) : cuda::Destination(),
        .affine = epilogue.map.at(call),
        .gelu_input = call.at(epilogue.gelu_input),
        .shortcut = epilogue.shortcut ? epilogue.shortcut->at(call) : Shortcut()};
    engine.launch(call.current_stream,
                  {call.at(in[0]), call.at(in[1]), call.destination(epilogue.result), call.scratch,
                   operands, reversed});
  };
  Launch launch{run, epilogue.x, engine.name, engine.workspace_bytes,
                engine.tensor_cores ? unsigned{BH_GROUP_TENSOR_CORES} : 0};
  launch.tensors.insert(launch.tensors.end(),
                        {node.inputs[0], node.inputs[1], epilogue.result, epilogue.bias,
                         epilogue.new_mask, epilogue.addend, epilogue.mask, epilogue.mean,
                         epilogue.dbias, epilogue.gelu_input});
  std::ranges::copy(epilogue.map.norm, std::back_inserter(launch.tensors));
  if (epilogue.shortcut) {
    std::ranges::copy(epilogue.shortcut->node.inputs, std::back_inserter(launch.tensors));
    std::ranges::copy(epilogue.shortcut->map.norm, std::back_inserter(launch.tensors));
  }
  launch.zeroed_bytes =
      summed ? cuda::channel_sums_bytes(lowering.graph.output(node, 0).shape.c) : 0;
  if (engine.fuses_epilogue && epilogue.addend != node.inputs[0]) {
    launch.reuses = {{epilogue.result, epilogue.kind == EpilogueKind::dgelu ? epilogue.gelu_input
                                                                            : epilogue.addend}};
  }
  return launch;
}

/// `second` is an element-wise pass, which needs no scratch memory. It gets the zeroed memory of
/// `first`, with its own after that.
Launch followed_by(Launch first, const Launch& second) {
  first.tensors.insert(first.tensors.end(), second.tensors.begin(), second.tensors.end());
  first.reuses.insert(first.reuses.end(), second.reuses.begin(), second.reuses.end());
  first.zeroed_bytes += second.zeroed_bytes;
  first.run = [gemm = first.run, map = second.run](const Call& call) {
    gemm(call);
    map(call);
  };
  return first;
}

/// Two convolutions, with the second one's sums after the first one's.
Launch concatenated(Launch first, const Launch& second) {
  first.tensors.insert(first.tensors.end(), second.tensors.begin(), second.tensors.end());
  first.run = [one = first.run, other = second.run, offset = first.zeroed_bytes](Call call) {
    one(call);
    call.zeroed = offset_by(call.zeroed, offset);
    other(call);
  };
  first.scratch_bytes = std::max(first.scratch_bytes, second.scratch_bytes);
  first.zeroed_bytes += second.zeroed_bytes;
  return first;
}

Launch with_statistics(Lowering& lowering, const Node& conv) {
  return launch_of(
      lowering, conv,
      {.kind = EpilogueKind::statistics, .result = conv.outputs[0], .bias = bias_of(conv)});
}

/// For a batch norm in a later launch.
Launch leaving_statistics(Lowering& lowering, const Node& conv) {
  Launch launch = with_statistics(lowering, conv);
  launch.zeroed_tensor = lowering.sums[conv.outputs[0]] =
      lowering.graph.add({conv.layer + ".sums", {}, BH_F64, BH_PLAIN, BH_INTERNAL});
  return launch;
}

} // namespace

/// The forward pass, or a data gradient without an epilogue.
Launch lower_gemm(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.anchor];
  const bool relu = fusion.has("relu");
  if (!relu && node.op == "conv" && will_be_summed_alone(lowering, node.outputs[0])) {
    return leaving_statistics(lowering, node);
  }
  return launch_of(lowering, node,
                   {.kind = relu                 ? EpilogueKind::bias_relu
                            : bias_of(node) >= 0 ? EpilogueKind::bias
                                                 : EpilogueKind::none,
                    .result = result_of(lowering.graph, fusion.node_or_anchor("relu")),
                    .bias = bias_of(node),
                    .relu = relu,
                    .new_mask = add_mask(lowering, fusion)});
}

Launch lower_gelu_epilogue(Lowering& lowering, const Fusion& fusion) {
  const Graph& graph = lowering.graph;
  const Node& product = graph.nodes[fusion.anchor];
  const Node& gelu = graph.nodes[fusion.node("gelu")];
  const bool forward = gelu.op == "gelu";
  const std::int32_t x = gelu.inputs.back();
  const bool hidden =
      forward && graph.tensors[x].role == BH_INTERNAL && lowering.consumers[x].size() == 1;
  return launch_of(lowering, product,
                   {.kind = forward ? EpilogueKind::gelu : EpilogueKind::dgelu,
                    .result = gelu.outputs[0],
                    .bias = bias_of(product),
                    .gelu_input = hidden ? -1 : x,
                    .gelu = Activation(gelu).gating()});
}

Launch lower_affine_epilogue(Lowering& lowering, const Fusion& fusion) {
  const Graph& graph = lowering.graph;
  AffineProduct product(graph, fusion.node_or_anchor("product"),
                        fusion.has("product") ? fusion.anchor : -1);
  EpilogueTensors epilogue{.kind = EpilogueKind::affine,
                           .result = result_of(graph, fusion.nodes().back())};
  if (fusion.has("shortcut_conv")) {
    AffineProduct shortcut(graph, fusion.node("shortcut_conv"), fusion.node("shortcut"));
    // Engines look for their first operand in L2, so that must be the newer one.
    if (shortcut.node.inputs[0] > product.node.inputs[0]) {
      std::swap(product, shortcut);
    }
    epilogue.shortcut = shortcut;
  } else if (fusion.has("add")) {
    epilogue.kind = EpilogueKind::add_affine;
    epilogue.addend = other_term(graph, fusion.node("add"), result_of(graph, fusion.anchor));
  }
  epilogue.bias = bias_of(product.node);
  epilogue.map = product.map;
  cuda::Affine& affine = epilogue.map.affine;
  if (fusion.has("relu")) {
    affine.least = 0;
  } else if (fusion.has("activation")) {
    const Node& clip = graph.nodes[fusion.node("activation")];
    affine.least = static_cast<float>(clip.number("min"));
    affine.most = static_cast<float>(clip.number("max"));
  }
  return launch_of(lowering, product.node, epilogue);
}

Launch lower_wgrad(Lowering& lowering, const Fusion& fusion) {
  const Graph& graph = lowering.graph;
  const Node& node = graph.nodes[fusion.anchor];
  const std::int32_t dbias =
      result_of(graph, std::max(fusion.node("bias"), fusion.node("bias_cast")));
  Launch launch = launch_of(lowering, node,
                            {.kind = dbias >= 0 ? EpilogueKind::bias_gradient : EpilogueKind::none,
                             .result = result_of(graph, fusion.node_or_anchor("cast")),
                             .dbias = dbias});
  // A weight gradient over more than this fills the GPU alone. Beside other kernels it would only
  // slow them down, and keep its inputs alive for longer.
  constexpr std::uint64_t max_bytes = 96 << 20;
  if (ends_in_gradients(graph, fusion) &&
      graph.input(node, 0).bytes() + graph.input(node, 1).bytes() <= max_bytes) {
    launch.overlap = Overlap::deferred;
  }
  return launch;
}

Launch lower_conv_batch_norm(Lowering& lowering, const Fusion& fusion) {
  Launch conv = with_statistics(lowering, lowering.graph.nodes[fusion.node("conv")]);
  if (fusion.has("shortcut")) {
    const Launch shortcut =
        with_statistics(lowering, lowering.graph.nodes[fusion.node("shortcut_conv")]);
    // The engines are named in the order of their nodes.
    conv.engine = fusion.node("conv") < fusion.node("shortcut_conv")
                      ? conv.engine + " + " + shortcut.engine
                      : shortcut.engine + " + " + conv.engine;
    conv = concatenated(std::move(conv), shortcut);
  }
  return followed_by(std::move(conv), fusion.has("pool") ? lower_batch_norm_pool(lowering, fusion)
                                                         : lower_batch_norm(lowering, fusion));
}

Launch lower_dgrad_drelu(Lowering& lowering, const Fusion& fusion) {
  return launch_of(lowering, lowering.graph.nodes[fusion.node("dgrad")],
                   {.kind = EpilogueKind::drelu,
                    .result = result_of(lowering.graph, fusion.anchor),
                    .mask = mask_of(lowering, fusion.anchor)});
}

Launch lower_dgrad_batch_norm(Lowering& lowering, const Fusion& fusion) {
  const Graph& graph = lowering.graph;
  const Node& dgrad = graph.nodes[fusion.node("dgrad")];
  const Node& norm = graph.nodes[fusion.anchor];
  const std::int32_t relu = fusion.node("relu_backward");
  const std::int32_t add = fusion.node("add_dy");
  const EpilogueTensors epilogue{.kind = add >= 0 ? EpilogueKind::add_drelu_sums
                                                  : EpilogueKind::drelu_sums,
                                 .result = norm.inputs[0],
                                 .addend = other_term(graph, add, dgrad.outputs[0]),
                                 .mask = mask_of(lowering, relu),
                                 .x = parts_of(lowering.views, norm.inputs[1]),
                                 .mean = norm.inputs[3]};
  return followed_by(launch_of(lowering, dgrad, epilogue),
                     fusion.has("shortcut") ? lower_batch_norm_backward_pair(lowering, fusion)
                                            : lower_batch_norm_backward(lowering, fusion));
}

} // namespace bh::planning
