#include "loader/split_plan.hpp"

#include "graph/subgraph.hpp"

#include <bench_host/workspace.hpp>

namespace bh::host {
namespace {

/// Consecutive nodes of one backend.
struct Segment {
  std::int32_t first_node;
  std::vector<std::int32_t> origins; ///< Its tensors' indices in the whole graph.
  CompiledPlan plan;
};

class SplitPlan final : public Plan {
public:
  SplitPlan(const Device& device, const Graph& graph, std::vector<Segment> segments)
      : device_(device), segments_(std::move(segments)) {
    std::ranges::transform(graph.tensors, std::back_inserter(internal_),
                           [](const Tensor& tensor) { return tensor.role == BH_INTERNAL; });
    std::vector<Lifetime> buffers(graph.tensors.size());
    writers_.resize(graph.tensors.size());
    info_.flags = BH_PLAN_REPLAYABLE | BH_PLAN_SETS_OVERFLOW;
    for (std::size_t i = 0; i < segments_.size(); ++i) {
      const Segment& segment = segments_[i];
      const PlanInfo& own = segment.plan.info();
      std::uint32_t flags = own.flags | BH_PLAN_SETS_OVERFLOW;
      for_each_io(segment, [&](const Tensor& tensor, std::int32_t, std::int32_t whole) {
        buffers[whole].bytes = internal_[whole] ? tensor.bytes() : 0;
        buffers[whole].use_at(i);
        flags &= tensor.role == BH_GRADIENT ? own.flags : flags;
      });
      info_.flags = (info_.flags & flags) | ((info_.flags | flags) & BH_PLAN_EMULATED);
      for (const Node& node : segment.plan.graph().nodes) {
        for (const std::int32_t tensor : node.outputs) {
          writers_[segment.origins[tensor]] = {i, tensor};
        }
      }
      buffers.push_back({own.workspace_bytes, i, i});
      for (Group group : own.groups) {
        std::ranges::for_each(group.nodes, [&](std::int32_t& node) { node += segment.first_node; });
        info_.groups.push_back(std::move(group));
      }
    }
    placement_ = place_buffers(buffers);
    info_.workspace_bytes = placement_.bytes;
  }

  const PlanInfo& info() const override { return info_; }

  void run(const bh_run& whole) override {
    std::uint64_t start = 0;
    for (std::size_t i = 0; i < segments_.size(); ++i) {
      const std::uint64_t end = start + segments_[i].plan.info().groups.size();
      const std::uint64_t first = std::max(start, whole.first_group);
      if (const std::uint64_t last = std::min(end, whole.first_group + whole.group_count);
          first < last) {
        run_segment(i, whole, first - start, last - first);
      }
      start = end;
    }
  }

  bh_view locate(std::int32_t tensor, const bh_run& whole) const override {
    const auto [index, own] = writers_[tensor];
    const std::vector<void*> buffers = buffers_of(segments_[index], whole);
    return segments_[index].plan.locate(own, run_of(index, whole, buffers));
  }

private:
  /// Calls visit(tensor, segment index, whole-graph index) for the inputs and outputs of `segment`.
  static void
  for_each_io(const Segment& segment,
              const std::function<void(const Tensor&, std::int32_t, std::int32_t)>& visit) {
    for (std::int32_t own = 0; own < std::ssize(segment.origins); ++own) {
      if (const Tensor& tensor = segment.plan.graph().tensors[own]; tensor.role != BH_INTERNAL) {
        visit(tensor, own, segment.origins[own]);
      }
    }
  }

  std::vector<void*> buffers_of(const Segment& segment, const bh_run& whole) const {
    std::vector<void*> buffers(segment.origins.size());
    for_each_io(segment, [&](const Tensor&, std::int32_t own, std::int32_t origin) {
      buffers[own] = internal_[origin] ? offset_by(whole.workspace, placement_.offsets[origin])
                                       : whole.buffers[origin];
    });
    return buffers;
  }

  bh_run run_of(std::size_t index, bh_run run, const std::vector<void*>& buffers) const {
    run.buffers = buffers.data();
    run.workspace = offset_by(run.workspace, placement_.offsets[internal_.size() + index]);
    return run;
  }

  void run_segment(std::size_t index, const bh_run& whole, std::uint64_t first,
                   std::uint64_t count) const {
    const Segment& segment = segments_[index];
    const std::vector<void*> buffers = buffers_of(segment, whole);
    for_each_io(segment, [&](const Tensor& tensor, std::int32_t own, std::int32_t origin) {
      // Zero the padding: a backend need not write it, and the workspace is uninitialised.
      if (first == 0 && internal_[origin] && tensor.role == BH_OUTPUT &&
          tensor.layout.extent != tensor.shape.elements()) {
        device_.call(&bh_device_table::fill, buffers[own], 0, tensor.bytes(), whole.stream);
      }
    });
    std::pair listener(&whole, &segment);
    const auto forward = [](void* user, std::int32_t tensor, bh_stream stream) {
      const auto [outer, inner] = *static_cast<decltype(listener)*>(user);
      outer->gradient_ready(outer->user, inner->origins[tensor], stream);
    };
    bh_run run = run_of(index, whole, buffers);
    run.first_group = first;
    run.group_count = count;
    run.gradient_ready = whole.gradient_ready != nullptr ? +forward : nullptr;
    run.user = &listener;
    segment.plan.run(run);
  }

  const Device& device_;
  std::vector<Segment> segments_;
  std::vector<bool> internal_;
  std::vector<std::pair<std::size_t, std::int32_t>> writers_; // A segment, and its own index.
  Placement placement_; // Tensors, then each segment's workspace.
  PlanInfo info_;
};

/// For each node, the number of the run in which `backend` takes it, or -1. Without partial/1 it is
/// offered each node alone, and all that it takes have one number.
std::vector<std::int32_t> runs_taken_by(const OpenBackend& backend, const Graph& graph,
                                        const Wiring& wiring, std::uint32_t flags) {
  std::vector<std::int32_t> runs(graph.nodes.size(), -1);
  if (const std::optional<Claims> claims = backend.claims(graph, flags)) {
    for (const auto& [first, count] : claims->runs) {
      std::fill_n(runs.begin() + first, count, first);
    }
    return runs;
  }
  for (std::int32_t node = 0; node < std::ssize(runs); ++node) {
    runs[node] = backend.takes(extract(graph, wiring, {node}).graph, flags) ? 0 : -1;
  }
  return runs;
}

} // namespace

CompiledPlan compile_split(const OpenBackend& first, const OpenBackend& rest, Graph graph,
                           std::uint32_t flags) {
  const Wiring wiring(graph);
  const std::vector<std::int32_t> runs = runs_taken_by(first, graph, wiring, flags);
  std::vector<Segment> segments;
  std::vector<std::string> owners;
  std::set<std::int32_t> nodes;
  for (std::int32_t node = 0; node < std::ssize(runs); ++node) {
    nodes.insert(node);
    // Also cut between phases. Verification compiles a backward group with its forward group, and
    // the backend must not see more of the forward pass there than it does here.
    if (node + 1 == std::ssize(runs) || runs[node + 1] != runs[node] ||
        graph.nodes[node + 1].phase != graph.nodes[node].phase) {
      const OpenBackend& owner = runs[node] < 0 ? rest : first;
      Subgraph part = extract(graph, wiring, nodes);
      segments.push_back({*nodes.begin(), std::move(part.origins),
                          owner.compile_alone(std::move(part.graph), flags)});
      owners.insert(owners.end(), segments.back().plan.info().groups.size(), owner.name());
      nodes.clear();
    }
  }
  for (Tensor& tensor : graph.tensors) {
    tensor = rest.laid_out(tensor);
  }
  auto plan = std::make_unique<SplitPlan>(first.device().get(), graph, std::move(segments));
  return {std::move(plan), std::move(graph), flags, std::move(owners)};
}

} // namespace bh::host
