#include "loader/claims.hpp"

#include "base/value.hpp"
#include "loader/raw_graph.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {

Claims::Claims(const bh_partial_table& table, void* self, const Graph& graph, std::uint32_t flags) {
  const bh_claim_sink sink{this,
                           [](void* user, std::uint64_t first, std::uint64_t count) {
                             static_cast<Claims*>(user)->runs[static_cast<std::int32_t>(first)] =
                                 static_cast<std::int32_t>(count);
                           },
                           [](void* user, const char* ops, const char* why) {
                             static_cast<Claims*>(user)->idle[ops] = why;
                           }};
  call(table.claim, self, RawGraph(graph).get(), flags, &sink);
  std::int64_t end = 0;
  for (const auto& [first, count] : runs) {
    if (first < end || count < 1 || count > std::ssize(graph.nodes) - first) {
      throw Error("the backend claims runs of nodes that overlap, or that the graph lacks");
    }
    end = first + count;
  }
}

Names Claims::require_some(const Graph& graph) const {
  Names known;
  for (const Node& node : graph.nodes) {
    add_once(known, node.op);
  }
  const bool has_backward = std::ranges::count(graph.nodes, BH_BACKWARD, &Node::phase) != 0;
  Names sentences;
  for (const auto& [ops, why] : idle) {
    if (runs.empty() || has_backward || ops.find("_backward") == std::string::npos) {
      sentences.push_back(idle_text(ops, why, known));
    }
  }
  if (runs.empty()) {
    throw Unsupported(fmt::format("no kernel takes a node: {}", fmt::join(sentences, "; ")));
  }
  return sentences;
}

std::string idle_text(const std::string& ops, const std::string& why, const Names& known) {
  if (!why.empty()) {
    return why;
  }
  if (ops.find(" + ") != std::string::npos) {
    return fmt::format("nowhere do the ops {} follow each other", ops);
  }
  const std::string hint = suggestion(ops, known);
  return fmt::format("no node has the op {}{}", ops,
                     hint.ends_with('?') ? " (" + lower_case(hint.substr(1)) + ")" : "");
}

} // namespace bh::host
