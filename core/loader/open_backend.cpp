#include "loader/open_backend.hpp"

#include <numeric>

namespace bh::host {
namespace {

bh_tensor raw_tensor(const Tensor& tensor) {
  const Shape& s = tensor.shape;
  return {sizeof(bh_tensor),   tensor.dtype,         tensor.kind,  tensor.role,
          tensor.name.c_str(), {s.n, s.c, s.h, s.w}, tensor.layout};
}

/// A graph in the form that the interface takes. It borrows from `graph`.
class RawGraph {
public:
  explicit RawGraph(const Graph& graph) {
    std::ranges::transform(graph.tensors, std::back_inserter(tensors_), raw_tensor);
    for (const Node& node : graph.nodes) {
      auto& attributes = attributes_.emplace_back();
      for (const auto& [name, values] : node.attributes) {
        attributes.push_back({name.c_str(), values.data(), values.size()});
      }
      nodes_.push_back({sizeof(bh_node), node.phase, node.layer.c_str(), node.op.c_str(),
                        node.inputs.data(), node.outputs.data(), attributes.data(),
                        static_cast<std::uint32_t>(node.inputs.size()),
                        static_cast<std::uint32_t>(node.outputs.size()), attributes.size()});
    }
    raw_ = {sizeof raw_, static_cast<std::uint32_t>(tensors_.size()), tensors_.data(),
            nodes_.data(), nodes_.size()};
  }

  const bh_graph* get() const { return &raw_; }

private:
  std::vector<bh_tensor> tensors_;
  std::vector<std::vector<bh_attribute>> attributes_;
  std::vector<bh_node> nodes_;
  bh_graph raw_{};
};

bool fits(const bh_layout& layout, const Shape& shape) {
  const std::int64_t* strides = layout.strides;
  const std::int64_t last = (shape.n - 1) * strides[0] + (shape.c - 1) * strides[1] +
                            (shape.h - 1) * strides[2] + (shape.w - 1) * strides[3];
  return *std::min_element(strides, strides + 4) >= 0 && last < layout.extent &&
         shape.elements() <= layout.extent;
}

} // namespace

CompiledPlan::CompiledPlan(const bh_backend_table& table, Instance plan, Graph graph,
                           std::uint32_t flags)
    : table_(&table), plan_(std::move(plan)), graph_(std::move(graph)), compile_flags_(flags) {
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
  }
  std::ranges::sort(covered);
  std::vector<std::int32_t> all(graph_.nodes.size());
  std::iota(all.begin(), all.end(), 0);
  if (covered != all) {
    throw Error("the plan's groups do not hold each node exactly once");
  }
}

void CompiledPlan::run(bh_run run) const {
  run.size = sizeof run;
  run.group_count = run.group_count != 0 ? run.group_count : info_.groups.size();
  call(table_->run, plan_.get(), &run);
}

OpenBackend::OpenBackend(const OpenDevice& device, const PluginUse& use)
    : device_(device), table_(load_table<bh_backend_table>(use.file)),
      self_(instantiate(table_.create, table_.destroy, &device->raw(),
                        RawOptions(use.options).get())) {}

Tensor OpenBackend::laid_out(Tensor tensor) const {
  tensor.layout = channels_last(tensor.shape);
  if (tensor.kind != BH_PLAIN) {
    const bh_tensor raw = raw_tensor(tensor);
    call(table_.choose_layout, self_.get(), &raw, &tensor.layout);
  }
  if (!fits(tensor.layout, tensor.shape)) {
    throw Error("the backend chose a layout too small for " + tensor.name);
  }
  return tensor;
}

CompiledPlan OpenBackend::compile(Graph graph, std::uint32_t flags) const {
  for (Tensor& tensor : graph.tensors) {
    tensor = laid_out(tensor);
  }
  Instance plan =
      instantiate(table_.compile, table_.destroy_plan, self_.get(), RawGraph(graph).get(), flags);
  return {table_, std::move(plan), std::move(graph), flags};
}

} // namespace bh::host
