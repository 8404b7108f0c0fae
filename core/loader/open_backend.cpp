#include "loader/open_backend.hpp"

#include "loader/raw_graph.hpp"
#include "loader/split_plan.hpp"

#include <ranges>

namespace bh::host {
namespace {

bool fits(const bh_layout& layout, const Shape& shape) {
  const std::int64_t* strides = layout.strides;
  const std::int64_t last = (shape.n - 1) * strides[0] + (shape.c - 1) * strides[1] +
                            (shape.h - 1) * strides[2] + (shape.w - 1) * strides[3];
  return *std::min_element(strides, strides + 4) >= 0 && last < layout.extent &&
         shape.elements() <= layout.extent;
}

/// Drops the pointers to spare buffers, since subgraphs are compiled again for other buffers.
Graph without_spares(Graph graph) {
  for (Tensor& tensor : graph.tensors) {
    tensor.spare = nullptr;
  }
  return graph;
}

/// Null if the table belongs to another backend, as when a wrapper forwards the wrapped one's.
const bh_inspect_table* inspect_table_of(const std::filesystem::path& file,
                                         const bh_backend_table& backend) {
  const auto* table = optional_table<bh_inspect_table>(file);
  return table != nullptr && table->backend == &backend ? table : nullptr;
}

class LoadedPlan final : public Plan {
public:
  LoadedPlan(const bh_backend_table& table, const bh_inspect_table* inspect, Instance plan,
             std::size_t node_count)
      : table_(table), inspect_(inspect), plan_(std::move(plan)) {
    bh_plan_info raw{};
    raw.size = sizeof raw;
    table.describe_plan(plan_.get(), &raw);
    info_ = {raw.flags, raw.workspace_bytes, {}};
    std::vector<std::int32_t> covered;
    for (const bh_group& group : read_descriptors(raw.groups, raw.group_count)) {
      info_.groups.push_back({{group.nodes, group.nodes + group.node_count},
                              group.engine != nullptr ? group.engine : "",
                              group.flags});
      covered.insert(covered.end(), group.nodes, group.nodes + group.node_count);
      if (group.node_count == 0) {
        throw Error("the plan has a group without nodes");
      }
    }
    std::ranges::sort(covered);
    if (!std::ranges::equal(covered, std::views::iota(0, static_cast<std::int32_t>(node_count)))) {
      throw Error("the plan's groups do not hold each node exactly once");
    }
  }

  const PlanInfo& info() const override { return info_; }
  void run(const bh_run& run) override { call(table_.run, plan_.get(), &run); }

  bh_view locate(std::int32_t tensor, const bh_run& run) const override {
    bh_view view{};
    if (inspect_ != nullptr) {
      inspect_->locate(plan_.get(), &run, tensor, &view);
    }
    return view;
  }

private:
  const bh_backend_table& table_;
  const bh_inspect_table* inspect_;
  Instance plan_;
  PlanInfo info_;
};

} // namespace

CompiledPlan::CompiledPlan(std::unique_ptr<Plan> plan, Graph graph, std::uint32_t flags,
                           std::vector<std::string> owners)
    : plan_(std::move(plan)), graph_(std::move(graph)), wiring_(graph_),
      group_indices_(graph_.nodes.size()), compile_flags_(flags), owners_(std::move(owners)) {
  for (std::size_t i = 0; i < info().groups.size(); ++i) {
    for (const std::int32_t node : info().groups[i].nodes) {
      group_indices_.at(node) = i;
    }
  }
}

void CompiledPlan::run(bh_run run) const {
  run.size = sizeof run;
  run.group_count = run.group_count != 0 ? run.group_count : info().groups.size();
  plan_->run(run);
}

bh_view CompiledPlan::locate(std::int32_t tensor, const bh_run& run) const {
  const Tensor& wanted = graph_.tensors[tensor];
  if (wanted.role != BH_INTERNAL) {
    return view_of(wanted, run.buffers[tensor]);
  }
  const bh_view view = plan_->locate(tensor, run);
  return std::ranges::equal(view.dims, view_of(wanted, nullptr).dims) ? view : bh_view{};
}

OpenBackend::OpenBackend(const OpenDevice& device, const PluginSpec& spec,
                         const std::optional<PluginSpec>& rest)
    : device_(device), name_(spec.name), table_(load_table<bh_backend_table>(spec.file)),
      inspect_(inspect_table_of(spec.file, table_)),
      partial_(optional_table<bh_partial_table>(spec.file)),
      rest_(rest ? std::make_unique<OpenBackend>(device, *rest) : nullptr),
      self_(instantiate(table_.create, table_.destroy, &device->raw(),
                        RawOptions(spec.options).get())) {}

Properties OpenBackend::describe() const {
  Properties properties = collect_properties(table_.describe, self_.get());
  properties.merge(rest_ != nullptr ? rest_->describe() : Properties());
  return properties;
}

Tensor OpenBackend::laid_out(Tensor tensor) const {
  if (rest_ != nullptr) {
    return rest_->laid_out(std::move(tensor));
  }
  tensor.layout = channels_last(tensor.shape);
  if (tensor.kind != BH_PLAIN && table_.choose_layout != nullptr) {
    const bh_tensor raw = raw_tensor(tensor);
    call(table_.choose_layout, self_.get(), &raw, &tensor.layout);
  }
  if (!fits(tensor.layout, tensor.shape)) {
    throw Error("the backend chose a layout too small for " + tensor.name);
  }
  return tensor;
}

CompiledPlan OpenBackend::compile(Graph graph, std::uint32_t flags) const {
  return rest_ != nullptr ? compile_split(*this, *rest_, without_spares(std::move(graph)), flags)
                          : compile_alone(std::move(graph), flags);
}

bool OpenBackend::takes(const Graph& graph, std::uint32_t flags) const {
  try {
    compile_alone(graph, flags | BH_UNTIMED);
    return true;
  } catch (const Error& error) {
    if (error.status() != BH_UNSUPPORTED) {
      throw;
    }
    return false;
  }
}

std::optional<Claims> OpenBackend::claims(Graph graph, std::uint32_t flags) const {
  if (partial_ == nullptr) {
    return std::nullopt;
  }
  for (Tensor& tensor : graph.tensors) {
    tensor = laid_out(tensor);
  }
  return Claims(*partial_, self_.get(), graph, flags);
}

std::vector<std::string> OpenBackend::require_own_part(const CompiledPlan& plan) const {
  const std::optional<Claims> own = claims(plan.graph(), plan.compile_flags());
  return own ? own->require_some(plan.graph()) : std::vector<std::string>();
}

CompiledPlan OpenBackend::compile_alone(Graph graph, std::uint32_t flags) const {
  for (Tensor& tensor : graph.tensors) {
    tensor = laid_out(tensor);
  }
  auto plan = std::make_unique<LoadedPlan>(
      table_, inspect_,
      instantiate(table_.compile, table_.destroy_plan, self_.get(), RawGraph(graph).get(), flags),
      graph.nodes.size());
  return {std::move(plan), without_spares(std::move(graph)), flags};
}

} // namespace bh::host
