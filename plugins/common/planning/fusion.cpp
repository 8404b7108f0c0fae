#include "common/planning/fusion.hpp"

#include "common/planning/matcher.hpp"
#include "common/planning/patterns.hpp"

namespace bh::planning {
namespace {

/// The patterns less their lowerings, so that matching links without CUDA.
constexpr auto matchers = [] {
  auto list = patterns;
  for (Pattern& pattern : list) {
    pattern.lower = nullptr;
  }
  return list;
}();

} // namespace

std::int32_t Fusion::node(std::string_view role) const {
  const auto found = std::ranges::find(members, role, &Member::role);
  return found != members.end() ? found->node : -1;
}

std::vector<std::int32_t> Fusion::nodes() const {
  std::vector<std::int32_t> all{anchor};
  std::ranges::transform(members, std::back_inserter(all), &Member::node);
  std::ranges::sort(all);
  return all;
}

std::vector<Fusion> fuse(const Graph& graph, FusionLevel level) {
  Matcher matcher(graph);
  for (const Pattern& pattern : matchers) {
    for (const std::int32_t node : matcher.anchors()) {
      const bool is_still_anchor = matcher.fusion_of(node).anchor == node;
      if (pattern.level <= level && is_still_anchor && pattern.match(matcher, node)) {
        matcher.fusion_of(node).pattern = pattern.name;
      }
    }
  }
  std::vector<Fusion> fusions;
  std::ranges::transform(matcher.anchors(), std::back_inserter(fusions),
                         [&](std::int32_t anchor) { return matcher.fusion_of(anchor); });
  return fusions;
}

std::vector<std::int32_t> backward_nodes(const Graph& graph,
                                         const std::vector<std::vector<std::int32_t>>& consumers,
                                         std::int32_t activation) {
  const Node& forward = graph.nodes[activation];
  const std::int32_t read = forward.op == "relu" ? forward.outputs[0] : forward.inputs[0];
  std::vector<std::int32_t> found;
  std::ranges::copy_if(consumers[read], std::back_inserter(found), [&](std::int32_t reader) {
    const Node& node = graph.nodes[reader];
    return node.op == forward.op + "_backward" && node.inputs[1] == read;
  });
  return found;
}

std::int32_t other_term(const Graph& graph, std::int32_t add, std::int32_t known) {
  if (add < 0) {
    return -1;
  }
  const auto& terms = graph.nodes[add].inputs;
  return terms[0] == known ? terms[1] : terms[0];
}

bool ends_in_gradients(const Graph& graph, const Fusion& fusion) {
  const auto is_gradient = [&](std::int32_t node) {
    return node < 0 || graph.output(graph.nodes[node], 0).role == BH_GRADIENT;
  };
  return graph.nodes[fusion.anchor].op.ends_with("_backward_weights") &&
         is_gradient(fusion.node_or_anchor("cast")) &&
         is_gradient(std::max(fusion.node("bias"), fusion.node("bias_cast")));
}

} // namespace bh::planning
