#pragma once

#include <bench_host/graph.hpp>

namespace bh::host {

/// The result points into `tensor.name`.
bh_tensor raw_tensor(const Tensor& tensor);

/// A graph as the C interface takes it. It borrows from `graph`.
class RawGraph {
public:
  explicit RawGraph(const Graph& graph);
  RawGraph(const RawGraph&) = delete;
  RawGraph& operator=(const RawGraph&) = delete;

  const bh_graph* get() const { return &raw_; }

private:
  std::vector<bh_tensor> tensors_;
  std::vector<std::vector<bh_attribute>> attributes_;
  std::vector<bh_node> nodes_;
  bh_graph raw_{};
};

} // namespace bh::host
