#pragma once

#include "graph/subgraph.hpp"
#include "loader/claims.hpp"
#include "loader/open_device.hpp"

#include <bench_host/backend.hpp>

#include <optional>

namespace bh::host {

/// A run of all of a plan's groups that overwrites its gradients. `state` holds a bh_step_state.
inline bh_run whole_run(const Device& device, const std::vector<void*>& buffers, void* workspace,
                        const Buffer& state, std::uint64_t weights_version = 0) {
  return {sizeof(bh_run),
          BH_OVERWRITE,
          buffers.data(),
          workspace,
          static_cast<bh_step_state*>(state.get()),
          device.stream(),
          0,
          0,
          nullptr,
          nullptr,
          weights_version};
}

class CompiledPlan {
public:
  /// `owners` names the backend of each group, if there are two.
  CompiledPlan(std::unique_ptr<Plan> plan, Graph graph, std::uint32_t flags,
               std::vector<std::string> owners = {});

  /// The graph, with the layouts that the backend chose.
  const Graph& graph() const { return graph_; }
  std::uint32_t compile_flags() const { return compile_flags_; }
  const PlanInfo& info() const { return plan_->info(); }
  const std::vector<std::string>& owners() const { return owners_; }

  /// The node that writes a tensor, or -1.
  std::int32_t producer_of(std::int32_t tensor) const { return wiring_.producers[tensor]; }
  const Group& group_of(std::int32_t node) const { return info().groups[group_indices_[node]]; }
  Subgraph part(const std::set<std::int32_t>& nodes,
                const std::set<std::int32_t>& exposed = {}) const {
    return extract(graph_, wiring_, nodes, exposed);
  }

  /// Runs every group, unless `run` names some.
  void run(bh_run run) const;
  /// As in bh_inspect_table, for a tensor of any role.
  bh_view locate(std::int32_t tensor, const bh_run& run) const;

private:
  std::unique_ptr<Plan> plan_;
  Graph graph_;
  Wiring wiring_;
  std::vector<std::size_t> group_indices_; // By node.
  std::uint32_t compile_flags_;
  std::vector<std::string> owners_;
};

/// A backend on an open device. It must outlive its plans.
class OpenBackend {
public:
  /// `rest` chooses the layouts, and gets the nodes that `spec` refuses.
  OpenBackend(const OpenDevice& device, const PluginSpec& spec,
              const std::optional<PluginSpec>& rest = {});

  const OpenDevice& device() const { return device_; }
  const std::string& name() const { return name_; }
  Properties describe() const;

  /// `tensor` with the layout that the backend wants for it.
  Tensor laid_out(Tensor tensor) const;
  CompiledPlan compile(Graph graph, std::uint32_t flags) const;
  /// These two use this backend only, never `rest`.
  CompiledPlan compile_alone(Graph graph, std::uint32_t flags) const;
  bool takes(const Graph& graph, std::uint32_t flags) const;
  /// Empty unless it has partial/1.
  std::optional<Claims> claims(Graph graph, std::uint32_t flags) const;
  /// With partial/1: throws Unsupported if all of `plan` went to `rest`, and otherwise returns a
  /// sentence on each kernel that takes nothing.
  std::vector<std::string> require_own_part(const CompiledPlan& plan) const;

private:
  const OpenDevice& device_;
  std::string name_;
  const bh_backend_table& table_;
  const bh_inspect_table* inspect_; // Or null.
  const bh_partial_table* partial_; // Likewise.
  // First, so that it gets the libraries that it has alone, not those that PyTorch brings.
  std::unique_ptr<OpenBackend> rest_;
  Instance self_;
};

} // namespace bh::host
