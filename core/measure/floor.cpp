#include "measure/floor.hpp"

#include "ops/op_def.hpp"

namespace bh::host {

std::uint64_t least_bytes(const Graph& graph) {
  std::map<std::int32_t, std::uint64_t> by_products; // Has every tensor that a node touches.
  for (const Node& node : graph.nodes) {
    for (const auto* tensors : {&node.inputs, &node.outputs}) {
      for (const std::int32_t tensor : *tensors) {
        by_products[tensor] += is_product(node.op) ? 1 : 0;
      }
    }
  }
  std::uint64_t bytes = 0;
  for (const auto& [index, count] : by_products) {
    const Tensor& tensor = graph.tensors[index];
    const std::uint64_t moves = count == 0 && tensor.role != BH_INTERNAL ? 1 : count;
    bytes += moves * tensor.shape.elements() * bh_dtype_bytes(tensor.dtype);
  }
  return bytes;
}

double floor_ms(const Ceilings& ceilings, double flops, double bytes) {
  return 1000 * std::max(flops / ceilings.flops_per_second, bytes / ceilings.bytes_per_second);
}

} // namespace bh::host
