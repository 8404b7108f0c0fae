#include "common/planning/recompute.hpp"

#include <set>

namespace bh::planning {

std::map<std::int32_t, std::int32_t> find_recomputed(const Graph& graph,
                                                     const std::vector<Fusion>& fusions,
                                                     const Views& views,
                                                     std::uint64_t most_kept_bytes) {
  std::set<std::int32_t> masked; // ReLU nodes, whose gradients read a mask and not the result.
  for (const Fusion& fusion : fusions) {
    masked.insert(fusion.relu);
  }
  std::map<std::int32_t, std::vector<std::int32_t>> late_readers;
  const auto producers = graph.producers();
  for (std::int32_t i = 0; i < std::ssize(graph.nodes); ++i) {
    for (const std::int32_t input : graph.nodes[i].inputs) {
      if (graph.nodes[i].phase == BH_BACKWARD && !masked.contains(i) &&
          graph.tensors[input].role == BH_INTERNAL &&
          graph.nodes[producers[input]].phase == BH_FORWARD) {
        for (const std::int32_t part : parts_of(views, input)) {
          late_readers[part].push_back(i);
        }
      }
    }
  }
  std::uint64_t kept_bytes = 0;
  for (const auto& entry : late_readers) {
    kept_bytes += graph.tensors[entry.first].bytes();
  }

  std::map<std::int32_t, std::int32_t> recomputed;
  for (const Fusion& fusion : fusions) {
    if (kept_bytes > most_kept_bytes && graph.nodes[fusion.core].op == "batch_norm" &&
        fusion.relu >= 0 && fusion.add < 0) {
      const std::vector<std::int32_t>& readers = late_readers[graph.nodes[fusion.relu].outputs[0]];
      if (readers.size() == 1 && graph.nodes[readers[0]].op.ends_with("_backward_weights")) {
        recomputed[readers[0]] = fusion.core;
      }
    }
  }
  return recomputed;
}

} // namespace bh::planning
