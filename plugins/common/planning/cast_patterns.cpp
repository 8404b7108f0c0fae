// The patterns that spare the casts of mixed precision, and the adds beside a layer norm, an
// embedding or a multiplication, their passes over memory. The kernels of these ops take the type
// of each operand at run time.
#include "common/planning/matcher.hpp"
#include "common/planning/patterns.hpp"
#include "common/planning/views.hpp"
#include "common/pool_geometry.hpp"

namespace bh::planning {
namespace {

bool is_row_norm(std::string_view op) { return op == "layer_norm" || op == "rms_norm"; }

bool is_row_norm_backward(std::string_view op) {
  return op == "layer_norm_backward" || op == "rms_norm_backward";
}

bool is_arithmetic(const Graph& graph, const Node& node) {
  return graph.output(node, 0).kind == BH_ACTIVATION &&
         (node.op == "add" || node.op == "broadcast_add" || node.op == "multiply" ||
          node.op == "broadcast_multiply");
}

bool casts_activation(const Graph& graph, const Node& node, bool widens) {
  if (node.op != "cast") {
    return false;
  }
  const Tensor& from = graph.input(node, 0);
  const Tensor& to = graph.output(node, 0);
  return from.kind == BH_ACTIVATION && to.kind == BH_ACTIVATION &&
         is_half((widens ? from : to).dtype) && (widens ? to : from).dtype == BH_F32;
}

/// Adds a cast of `node`'s result to a half type, if there is one.
bool add_narrowing(Matcher& m, std::int32_t anchor, std::int32_t node) {
  for (const std::int32_t reader : m.consumers[m.result(node)]) {
    if (m.is_unfused(reader, "cast") && casts_activation(m.graph, m.graph.nodes[reader], false)) {
      return m.add(anchor, "cast", reader);
    }
  }
  return false;
}

bool is_ready(const Matcher& m, std::int32_t tensor, std::int32_t node) {
  return m.producers[tensor] < 0 || m.position(m.producers[tensor]) < m.position(node);
}

} // namespace

/// It runs in the add's place, since other nodes read the sum.
bool match_row_norm(Matcher& m, std::int32_t norm) {
  if (!is_row_norm(m.op(norm))) {
    return false;
  }
  const std::vector<std::int32_t>& inputs = m.graph.nodes[norm].inputs;
  if (const std::int32_t add = m.producers[inputs[0]];
      m.is_unfused(add, "add") && std::all_of(inputs.begin() + 1, inputs.end(), [&](auto tensor) {
        return is_ready(m, tensor, add);
      })) {
    m.add(norm, "add", add);
    m.run_at(add);
  }
  add_narrowing(m, norm, norm);
  return !m.fusion_of(norm).members.empty();
}

bool match_row_norm_backward(Matcher& m, std::int32_t norm) {
  if (!is_row_norm_backward(m.op(norm))) {
    return false;
  }
  if (const std::int32_t add = m.follower(norm, "add");
      add >= 0 && is_ready(m, other_term(m.graph, add, m.result(norm)), norm)) {
    m.add(norm, "add", add);
  }
  add_narrowing(m, norm, m.fusion_of(norm).node_or_anchor("add"));
  return !m.fusion_of(norm).members.empty();
}

/// The add's other term may be a global average's gradient, as in squeeze-and-excite.
bool match_multiply_add(Matcher& m, std::int32_t product) {
  const std::int32_t add =
      m.op(product).ends_with("multiply") && is_arithmetic(m.graph, m.graph.nodes[product])
          ? m.follower(product, "add")
          : -1;
  if (!m.add(product, "add", add)) {
    return false;
  }
  const std::int32_t term = other_term(m.graph, add, m.result(product));
  if (const std::int32_t pool = m.producers[term];
      m.op(pool).ends_with("avg_pool_backward") && m.is_unfused(pool, m.op(pool)) &&
      m.is_single_use(term) && pool_geometry(m.graph, m.graph.nodes[pool]).is_global()) {
    m.add(product, "pool", pool);
  }
  add_narrowing(m, product, add);
  m.run_at(add);
  return true;
}

/// A table that is also a linear layer's weight. That layer's term waits in its own type.
bool match_tied_embedding(Matcher& m, std::int32_t embedding) {
  const std::int32_t add =
      m.op(embedding) == "embedding_backward" ? m.follower(embedding, "add") : -1;
  if (!m.add(embedding, "add", add)) {
    return false;
  }
  const std::int32_t term = other_term(m.graph, add, m.result(embedding));
  if (m.is_single_use(term) && m.is_unfused(m.producers[term], "cast")) {
    m.add(embedding, "addend_cast", m.producers[term]);
  }
  m.add(embedding, "cast", m.follower(add, "cast"));
  m.run_at(m.fusion_of(embedding).nodes().back());
  return true;
}

bool match_arithmetic_cast(Matcher& m, std::int32_t node) {
  return m.fusion_of(node).members.empty() && is_arithmetic(m.graph, m.graph.nodes[node]) &&
         add_narrowing(m, node, node);
}

void add_cast_views(const Graph& graph, const std::vector<Fusion>& fusions, Views& views) {
  std::vector<bool> mixes_types(graph.nodes.size());
  for (const Fusion& fusion : fusions) {
    const Node& anchor = graph.nodes[fusion.anchor];
    for (const std::int32_t node : fusion.nodes()) {
      mixes_types[node] = is_row_norm(anchor.op) || is_row_norm_backward(anchor.op) ||
                          is_arithmetic(graph, anchor) || anchor.op == "reduce_sum";
    }
  }
  const auto consumers = graph.consumers();
  for (const Node& node : graph.nodes) {
    if (casts_activation(graph, node, true) && graph.output(node, 0).role == BH_INTERNAL &&
        std::ranges::all_of(consumers[node.outputs[0]],
                            [&](std::int32_t reader) -> bool { return mixes_types[reader]; })) {
      views[node.outputs[0]] = node.inputs;
    }
  }
}

} // namespace bh::planning
