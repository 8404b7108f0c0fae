#pragma once

#include "loader/open_device.hpp"

#include <bench_host/backend.hpp>

namespace bh::host {

class CompiledPlan {
public:
  CompiledPlan(const bh_backend_table& table, Instance plan, Graph graph, std::uint32_t flags);

  /// With the layouts that the backend chose.
  const Graph& graph() const { return graph_; }
  std::uint32_t compile_flags() const { return compile_flags_; }
  const PlanInfo& info() const { return info_; }

  /// Runs every group, unless `run` names some.
  void run(bh_run run) const;

private:
  const bh_backend_table* table_;
  Instance plan_;
  Graph graph_;
  std::uint32_t compile_flags_;
  PlanInfo info_;
};

/// A backend on an open device. It must outlive its plans.
class OpenBackend {
public:
  OpenBackend(const OpenDevice& device, const PluginUse& use);

  const OpenDevice& device() const { return device_; }
  Properties describe() const { return collect_properties(table_.describe, self_.get()); }

  /// `tensor` with the layout that the backend wants for it.
  Tensor laid_out(Tensor tensor) const;
  CompiledPlan compile(Graph graph, std::uint32_t flags) const;

private:
  const OpenDevice& device_;
  const bh_backend_table& table_;
  Instance self_;
};

} // namespace bh::host
