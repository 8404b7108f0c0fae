// Concatenations and casts that need no copy.
#pragma once

#include "common/channel_parts.hpp"
#include "common/planning/fusion.hpp"

namespace bh::planning {

/// Results that are never stored, each with the tensors that hold its channels. Batch norm reads
/// the parts of a concat directly, and so does a further concat.
using Views = std::map<std::int32_t, std::vector<std::int32_t>>;

/// The tensors that hold `tensor`'s channels: itself, unless it is a view.
inline std::vector<std::int32_t> parts_of(const Views& views, std::int32_t tensor) {
  const auto found = views.find(tensor);
  return found != views.end() ? found->second : std::vector{tensor};
}

/// The same for all of a concat's inputs, in order.
inline std::vector<std::int32_t> parts_of(const Views& views, const Node& concat) {
  std::vector<std::int32_t> parts;
  for (const std::int32_t input : concat.inputs) {
    std::ranges::copy(parts_of(views, input), std::back_inserter(parts));
  }
  return parts;
}

/// Adds each cast from a half type to fp32 whose readers can all take its input instead.
void add_cast_views(const Graph& graph, const std::vector<Fusion>& fusions, Views& views);

/// Those of concats.
inline Views find_views(const Graph& graph) {
  const auto consumers = graph.consumers();
  Views views;
  for (const Node& node : graph.nodes) {
    if (node.op != "concat") {
      continue;
    }
    const std::int32_t result = node.outputs[0];
    const auto takes_parts = [&](std::int32_t index) {
      const Node& reader = graph.nodes[index];
      return reader.op == "concat" || reader.op == "batch_norm" ||
             reader.op == "batch_norm_inference" ||
             (reader.op == "batch_norm_backward" && reader.inputs[0] != result);
    };
    const auto is_aligned = [&](auto part) { return is_whole_packs(graph.tensors[part].shape.c); };
    std::vector<std::int32_t> parts = parts_of(views, node);
    if (graph.tensors[result].role == BH_INTERNAL && parts.size() <= max_channel_parts &&
        std::ranges::all_of(consumers[result], takes_parts) &&
        std::ranges::all_of(parts, is_aligned)) {
      views[result] = std::move(parts);
    }
  }
  return views;
}

} // namespace bh::planning
