#include "backends/onednn/inference_plan.hpp"

#include "backends/onednn/launches.hpp"

#include <optional>

namespace bh::onednn {
namespace {

/// oneDNN's own layouts make a convolution a few percent faster, and cost a reorder wherever
/// anything else touches a tensor. So they pay only in a network that has little else.
Tag activation_tag(const Graph& graph, const std::vector<Fusion>& fusions) {
  constexpr std::int64_t least_ratio = 20;
  std::int64_t kept = 0;
  std::int64_t reordered = 0;
  for (const Fusion& fusion : fusions) {
    const Tensor& result = graph.tensors[fusion.result];
    const bool other = fusion.kind == Fusion::Kind::other;
    (other || result.role != BH_INTERNAL ? reordered : kept) += result.shape.elements();
    reordered += other ? graph.input(*fusion.main, 0).shape.elements() : 0;
  }
  return kept > least_ratio * reordered ? Tag::any : Tag::nhwc;
}

/// A tensor in one layout.
struct Copy {
  Access access;
  std::optional<std::size_t> buffer; ///< In the workspace. Without one, it is the host's.
};

struct Reorder {
  BoundPrimitive primitive;
  Copy from;
  Copy to;
};

struct Step {
  Launch launch;
  const Node* node = nullptr;
  std::vector<Reorder> before = {};
  std::vector<Copy> inputs = {};
  std::vector<Copy> outputs = {};
  std::vector<Reorder> after = {};
  std::size_t scratch = 0;
};

class InferencePlan final : public Plan {
public:
  InferencePlan(const Device& device, Graph graph, const Ops& ops, std::uint32_t flags)
      : graph_(std::move(graph)), copies_(graph_.tensors.size()), unread_(graph_.tensors.size()) {
    for (const Node& node : graph_.nodes) {
      if (!ops.contains(node.op)) {
        node.refuse("this op is not supported");
      }
      node.refuse_attributes_beyond(ops.at(node.op).attributes);
      std::ranges::for_each(node.inputs, [&](std::int32_t tensor) { ++unread_[tensor]; });
    }
    for (std::int32_t i = 0; i < std::ssize(graph_.tensors); ++i) {
      if (graph_.tensors[i].role == BH_INPUT) {
        copies_[i].push_back({{i}, {}});
      }
    }
    const std::vector<Fusion> fusions = find_fusions(graph_);
    const Tag tag = activation_tag(graph_, fusions);
    for (const Fusion& fusion : fusions) {
      const Node& node = *fusion.main;
      add_step(fusion, or_refuse(node, [&] {
                 return fusion.kind == Fusion::Kind::product
                            ? product_launch(device, graph_, fusion, tag)
                        : fusion.kind == Fusion::Kind::pool
                            ? pool_launch(graph_, node, copies_[node.inputs[0]].at(0).access.layout)
                            : kernel_launch(node, ops.at(node.op).prepare(graph_, node, flags));
               }));
    }
    placement_ = place_buffers(buffers_);
    info_.workspace_bytes = placement_.bytes;
  }

  const PlanInfo& info() const override { return info_; }

  void run(const bh_run& run) override {
    const auto reorder_all = [&](const std::vector<Reorder>& reorders) {
      for (const Reorder& reorder : reorders) {
        reorder.primitive({address_of(reorder.from, run), address_of(reorder.to, run)});
      }
    };
    for (const Step& step : std::span(steps_).subspan(run.first_group, run.group_count)) {
      reorder_all(step.before);
      step.launch.run({step.node, operands_of(step.inputs, run), operands_of(step.outputs, run),
                       offset_by(run.workspace, placement_.offsets[step.scratch]), run.stream,
                       run.state},
                      run.weights_version);
      reorder_all(step.after);
    }
  }

  /// No strides describe a blocked layout, so a tensor in one is shown as a dense copy.
  bh_view locate(std::int32_t index, const bh_run& run) const override {
    if (copies_.at(index).empty()) {
      return {};
    }
    const Tensor& tensor = graph_.tensors[index];
    const Copy& first = copies_[index][0];
    if (first.access.layout.is_zero()) {
      return view_of(tensor, address_of(first, run));
    }
    shown_.resize(std::max<std::size_t>(shown_.size(), tensor.bytes()));
    make_reorder(first.access.layout, desc_of(tensor, {}))({address_of(first, run), shown_.data()});
    return view_of(tensor, shown_.data());
  }

private:
  void add_step(const Fusion& fusion, Launch launch) {
    info_.groups.push_back({fusion.nodes, launch.engine});
    info_.flags |= launch.emulated ? BH_PLAN_EMULATED : 0;
    Step step{std::move(launch), fusion.main};
    step.scratch = new_buffer(step.launch.scratch_bytes);
    for (const Access& access : step.launch.inputs) {
      step.inputs.push_back(readable(access, step));
    }
    for (const Access& access : step.launch.outputs) {
      const Copy written =
          fusion.residual >= 0 ? holding(fusion.residual, access, step) : new_copy(access);
      step.outputs.push_back(written);
      copies_[access.tensor].push_back(written);
      if (written.buffer && graph_.tensors[access.tensor].role != BH_INTERNAL) {
        step.after.push_back(reorder_between(written, {{access.tensor}, {}}));
      }
    }
    for (const std::int32_t node : fusion.nodes) {
      std::ranges::for_each(graph_.nodes[node].inputs,
                            [&](std::int32_t tensor) { --unread_[tensor]; });
    }
    steps_.push_back(std::move(step));
  }

  std::size_t new_buffer(std::uint64_t bytes) {
    buffers_.push_back({bytes, steps_.size(), steps_.size()});
    return buffers_.size() - 1;
  }

  /// Of a tensor that is yet to be written in that layout.
  Copy new_copy(const Access& access) {
    const Tensor& tensor = graph_.tensors[access.tensor];
    if (!access.layout.is_zero()) {
      return {access, new_buffer(access.layout.get_size())};
    }
    const bool is_hosts = tensor.role != BH_INTERNAL && copies_[access.tensor].empty();
    return is_hosts ? Copy{access, {}} : Copy{access, new_buffer(tensor.bytes())};
  }

  /// The copy in that layout, if there is one, and else the first. This step keeps it alive.
  Copy nearest(const Access& access) {
    const std::vector<Copy>& copies = copies_[access.tensor];
    const auto found = std::ranges::find_if(
        copies, [&](const Copy& copy) { return copy.access.layout == access.layout; });
    Copy copy = found != copies.end() ? *found : copies.at(0);
    if (copy.buffer) {
      buffers_[*copy.buffer].use_at(steps_.size());
    }
    return copy;
  }

  Copy readable(const Access& access, Step& step) {
    Copy source = nearest(access);
    if (source.access.layout == access.layout) {
      return source;
    }
    step.before.push_back(reorder_between(source, new_copy(access)));
    return copies_[access.tensor].emplace_back(step.before.back().to);
  }

  /// A place for `result` that starts as the residual: the residual's own, if nothing else needs
  /// it.
  Copy holding(std::int32_t residual, const Access& result, Step& step) {
    const Copy source = nearest({residual, result.layout});
    if (source.buffer && source.access.layout == result.layout && unread_[residual] == 1) {
      return {result, source.buffer};
    }
    step.before.push_back(reorder_between(source, new_copy(result)));
    return step.before.back().to;
  }

  Reorder reorder_between(const Copy& from, const Copy& to) const {
    const auto described = [&](const Copy& copy) {
      return desc_of(graph_.tensors[copy.access.tensor], copy.access.layout);
    };
    return {make_reorder(described(from), described(to)), from, to};
  }

  void* address_of(const Copy& copy, const bh_run& run) const {
    return copy.buffer ? offset_by(run.workspace, placement_.offsets[*copy.buffer])
                       : run.buffers[copy.access.tensor];
  }

  std::vector<Operand> operands_of(const std::vector<Copy>& copies, const bh_run& run) const {
    std::vector<Operand> operands;
    operands.reserve(copies.size());
    for (const Copy& copy : copies) {
      operands.push_back({&graph_.tensors[copy.access.tensor], address_of(copy, run)});
    }
    return operands;
  }

  Graph graph_;
  std::vector<std::vector<Copy>> copies_; // By tensor. The first is the one that was computed.
  std::vector<int> unread_;               // By tensor, while steps are added: the reads to come.
  std::vector<Lifetime> buffers_;
  std::vector<Step> steps_;
  Placement placement_;
  PlanInfo info_;
  mutable std::vector<std::byte> shown_;
};

} // namespace

bool suits_inference_plan(const Graph& graph, std::uint32_t flags) {
  const auto suits = [](const Tensor& tensor) {
    return tensor.role != BH_STATE && tensor.role != BH_GRADIENT &&
           same_layout(tensor.layout, channels_last(tensor.shape));
  };
  return (flags & BH_CONSTANT_WEIGHTS) != 0 && (flags & BH_ALLOW_TF32) == 0 &&
         std::ranges::all_of(graph.tensors, suits);
}

std::unique_ptr<Plan> make_inference_plan(const Device& device, Graph graph, const Ops& ops,
                                          std::uint32_t flags) {
  return std::make_unique<InferencePlan>(device, std::move(graph), ops, flags);
}

} // namespace bh::onednn
