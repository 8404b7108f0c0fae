#pragma once

#include <bench_host/graph.hpp>
#include <bench_host/plugin.hpp>

namespace bh::host {

/// What a backend with partial/1 takes of a graph.
struct Claims {
  /// Asks the backend `self`. The graph must have its layouts.
  Claims(const bh_partial_table& table, void* self, const Graph& graph, std::uint32_t flags);

  /// Throws Unsupported if there is no run. Returns a sentence on each kernel that takes nothing,
  /// but for backward ones in a graph without that pass.
  std::vector<std::string> require_some(const Graph& graph) const;

  /// The first node of each run, and its count.
  std::map<std::int32_t, std::int32_t> runs;
  /// The ops of each kernel that takes nothing, and why it declines them, if there are any.
  Properties idle;
};

/// A sentence on a kernel that takes nothing. `known` are the ops that there were.
std::string idle_text(const std::string& ops, const std::string& why,
                      const std::vector<std::string>& known);

} // namespace bh::host
