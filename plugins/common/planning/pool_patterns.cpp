// The patterns that fuse a max pool with the batch norm and ReLU before it. The forward pass then
// leaves no mask of the whole input, so either both directions match or neither does.
#include "common/planning/matcher.hpp"
#include "common/planning/patterns.hpp"
#include "common/pool_geometry.hpp"

namespace bh::planning {
namespace {

/// The windows that cuda::batch_norm_pool takes.
bool halves_the_image(const PoolGeometry& pool) {
  return pool.down.stride == 2 && pool.across.stride == 2 &&
         pool.down.kernel == pool.across.kernel && (pool.down.kernel == 2 || pool.down.kernel == 3);
}

/// Whether the gradient goes from `pool` through `relu_backward` to `norm`, and nowhere else.
bool is_only_path(const Matcher& m, std::int32_t pool, std::int32_t relu_backward,
                  std::int32_t norm) {
  const Fusion& fusion = m.fusion_of(relu_backward);
  if (m.op(relu_backward) != "relu_backward" || m.op(fusion.anchor) != "batch_norm_backward" ||
      fusion.members.size() != 1) {
    return false;
  }
  const std::int32_t dy = m.input(relu_backward, 0);
  const std::int32_t source = m.producers[dy];
  return m.is_unfused(source, "max_pool_backward") && m.producers[m.input(source, 1)] == pool &&
         m.graph.nodes[source].attributes == m.graph.nodes[pool].attributes &&
         m.is_single_use(dy) && m.is_single_use(m.result(relu_backward)) &&
         m.input(fusion.anchor, 1) == m.input(norm, 0);
}

} // namespace

/// It takes no concatenation, which batch norm may read in parts.
bool match_batch_norm_pool(Matcher& m, std::int32_t norm) {
  const Fusion& fusion = m.fusion_of(norm);
  if (m.op(norm) != "batch_norm" || !fusion.has("relu") || fusion.has("add") ||
      m.op(m.producers[m.input(norm, 0)]) == "concat") {
    return false;
  }
  const std::int32_t result = m.result(fusion.node("relu"));
  const Tensor& tensor = m.graph.tensors[result];
  const std::vector<std::int32_t>& readers = m.consumers[result];
  if (tensor.role != BH_INTERNAL || !is_half(tensor.dtype) || readers.empty() ||
      !m.is_unfused(readers[0], "max_pool") ||
      !halves_the_image(pool_geometry(m.graph, m.graph.nodes[readers[0]]))) {
    return false;
  }
  if (readers.size() > 2 ||
      (readers.size() == 2 && !is_only_path(m, readers[0], readers[1], norm))) {
    return false;
  }
  m.add(norm, "pool", readers[0]);
  m.run_at(readers[0]);
  return true;
}

bool match_batch_norm_pool_backward(Matcher& m, std::int32_t norm) {
  const std::int32_t relu = m.fusion_of(norm).node("relu_backward");
  if (m.op(norm) != "batch_norm_backward" || relu < 0 ||
      !m.fusion_of(m.producers[m.input(relu, 1)]).has("pool")) {
    return false;
  }
  const std::int32_t pool = m.producers[m.input(relu, 0)];
  if (const std::int32_t dy = m.input(pool, 0);
      m.is_single_use(dy) && m.is_unfused(m.producers[dy], "add")) {
    m.add(norm, "add_pooled", m.producers[dy]);
  }
  return m.add(norm, "pool", pool);
}

} // namespace bh::planning
