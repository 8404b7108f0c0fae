#include "common/planning/recompute.hpp"

#include <set>

namespace bh::planning {
namespace {

class Recomputer {
public:
  Recomputer(Graph& graph, std::vector<Fusion> fusions, const Views& views)
      : graph_(graph), fusions_(std::move(fusions)), views_(views) {
    const auto producers = graph.producers();
    std::set<std::int32_t> masked;   // Results of ReLUs, whose gradients read their masks instead.
    std::set<std::int32_t> unstored; // Inputs of other fused activations.
    for (std::size_t i = 0; i < fusions_.size(); ++i) {
      positions_.emplace_back(i, 0);
      for (const std::int32_t index : fusions_[i].nodes()) {
        const Node& node = graph.nodes[index];
        if (index == fusions_[i].node("relu")) {
          masked.insert(node.outputs[0]);
        } else if (index == fusions_[i].node("activation")) {
          unstored.insert(node.inputs[0]);
        } else if (node.op == "batch_norm_backward") {
          backward_of_[node.inputs[3]] = i;
        }
        for (const std::int32_t input : node.inputs) {
          if (node.phase == BH_BACKWARD && graph.tensors[input].role == BH_INTERNAL &&
              graph.nodes[producers[input]].phase == BH_FORWARD && !unstored.contains(input) &&
              !(node.op == "relu_backward" && masked.contains(input))) {
            add_reader(input, i);
          }
        }
      }
    }
  }

  std::uint64_t kept_bytes() const {
    std::uint64_t bytes = 0;
    for (const auto& entry : readers_) {
      bytes += graph_.tensors[entry.first].bytes();
    }
    return bytes;
  }

  void drop_results() {
    for (const Fusion& fusion : fusions_) {
      if (graph_.nodes[fusion.anchor].op == "batch_norm" && may_drop(fusion)) {
        drop(fusion);
      }
    }
  }

  std::vector<Fusion> in_order() const {
    std::map<Position, Fusion> sorted;
    for (std::size_t i = 0; i < fusions_.size(); ++i) {
      sorted[positions_[i]] = fusions_[i];
    }
    std::vector<Fusion> ordered;
    std::ranges::transform(sorted, std::back_inserter(ordered),
                           [](auto& entry) { return entry.second; });
    return ordered;
  }

private:
  using Position = std::pair<std::size_t, std::size_t>;

  void add_reader(std::int32_t tensor, std::size_t fusion) {
    for (const std::int32_t part : parts_of(views_, tensor)) {
      readers_[part].push_back(fusion);
    }
  }

  std::int32_t result_of(const Fusion& fusion) const {
    return graph_.nodes[fusion.nodes().back()].outputs[0];
  }

  /// A result with a residual stays: it would cost a read as well as a write. So does a pooled one.
  bool may_drop(const Fusion& fusion) const {
    const Node& norm = graph_.nodes[fusion.anchor];
    const auto readers = readers_.find(result_of(fusion));
    const auto backward = backward_of_.find(norm.outputs[1]);
    if (readers == readers_.end() || backward == backward_of_.end() ||
        !std::ranges::all_of(readers->second,
                             [&](auto i) { return ends_in_gradients(graph_, fusions_[i]); })) {
      return false;
    }
    return fusion.has("relu") ? !fusion.has("add") && !fusion.has("pool")
                              : fusions_[backward->second].has("activation_backward");
  }

  void drop(const Fusion& fusion) {
    const Node& norm = graph_.nodes[fusion.anchor];
    const std::int32_t y = result_of(fusion);
    const std::size_t norm_backward = backward_of_.at(norm.outputs[1]);
    const std::int32_t copy = graph_.add(graph_.tensors[y]);
    fusions_[norm_backward].recompute = {copy, norm.inputs[2]};
    for (const std::size_t reader : readers_.at(y)) {
      graph_.nodes[fusions_[reader].anchor].inputs[1] = copy;
      positions_[reader] = std::max(positions_[reader], {norm_backward, reader + 1});
    }
    readers_.erase(y);
  }

  Graph& graph_;
  std::vector<Fusion> fusions_;
  const Views& views_;
  std::vector<Position> positions_;
  std::map<std::int32_t, std::vector<std::size_t>> readers_; // In backward, of each kept tensor.
  std::map<std::int32_t, std::size_t> backward_of_;          // By a batch norm's saved mean.
};

} // namespace

std::vector<Fusion> recompute(Graph& graph, std::vector<Fusion> fusions, const Views& views,
                              std::uint64_t max_kept_bytes) {
  Recomputer recomputer(graph, std::move(fusions), views);
  if (recomputer.kept_bytes() > max_kept_bytes) {
    recomputer.drop_results();
  }
  return recomputer.in_order();
}

} // namespace bh::planning
