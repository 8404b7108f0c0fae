#include "common/planning/absorb.hpp"

#include <utility>

namespace bh::planning {
namespace {

class Absorber {
public:
  Absorber(const Graph& graph, std::vector<Fusion> fusions, bool deterministic)
      : graph_(graph), fusions_(std::move(fusions)), deterministic_(deterministic),
        producers_(graph.producers()), consumers_(graph.consumers()),
        positions_(graph.nodes.size()) {
    for (std::size_t i = 0; i < fusions_.size(); ++i) {
      for (const std::int32_t node : fusions_[i].nodes()) {
        positions_[node] = i;
      }
    }
  }

  std::vector<Fusion> run() && {
    for (Fusion& fusion : fusions_) {
      const std::string op = fusion.core >= 0 ? graph_.nodes[fusion.core].op : "";
      if (op == "batch_norm") {
        absorb_statistics(fusion);
        absorb_partner(fusion);
      } else if (op == "batch_norm_backward" && fusion.relu >= 0) {
        absorb_backward_sums(fusion);
      } else if (op == "relu_backward") {
        absorb_gate(fusion);
      } else if (op.ends_with("_backward_weights")) {
        absorb_bias(fusion);
      }
    }
    std::erase_if(fusions_, [](const Fusion& fusion) { return fusion.core < 0; });
    return std::move(fusions_);
  }

private:
  bool is_lone(std::int32_t node, const std::string& op) const {
    return node >= 0 && graph_.nodes[node].op == op &&
           !graph_.nodes[node].attributes.contains("groups") &&
           fusions_[positions_[node]].nodes().size() == 1;
  }

  bool is_private(std::int32_t tensor) const {
    return graph_.tensors[tensor].role == BH_INTERNAL && consumers_[tensor].size() == 1;
  }

  bool may_sum(std::int32_t tensor) const {
    return !deterministic_ && suits_channel_sums(graph_.tensors[tensor]);
  }

  std::int32_t take(std::int32_t node) {
    fusions_[positions_[node]] = {};
    return node;
  }

  /// The convolution moves to the batch norm's place, so nothing earlier may read it.
  void absorb_statistics(Fusion& fusion) {
    const std::int32_t x = graph_.nodes[fusion.core].inputs[0];
    const auto is_later = [&](auto reader) {
      return positions_[reader] >= positions_[fusion.core];
    };
    if (may_sum(x) && is_lone(producers_[x], "conv") &&
        std::ranges::all_of(consumers_[x], is_later)) {
      fusion.product = take(producers_[x]);
    }
  }

  /// Where both terms of the add are normalised, neither result need be stored.
  void absorb_partner(Fusion& fusion) {
    if (fusion.product < 0 || fusion.add < 0) {
      return;
    }
    const std::int32_t residual =
        other_term(graph_, fusion.add, graph_.nodes[fusion.core].outputs[0]);
    const std::int32_t norm = producers_[residual];
    if (norm < 0 || graph_.nodes[norm].op != "batch_norm" || !is_private(residual)) {
      return;
    }
    Fusion& other = fusions_[positions_[norm]];
    const auto may_wait = [&](auto reader) {
      return reader == norm || graph_.nodes[reader].phase == BH_BACKWARD;
    };
    if (other.nodes() == std::vector{other.product, norm} &&
        std::ranges::all_of(consumers_[graph_.nodes[norm].inputs[0]], may_wait)) {
      fusion.partner = norm;
      fusion.partner_product = std::exchange(other, {}).product;
    }
  }

  void absorb_backward_sums(Fusion& fusion) {
    const auto terms = fusion.add >= 0 ? graph_.nodes[fusion.add].inputs
                                       : std::vector{graph_.nodes[fusion.relu].inputs[0]};
    for (const std::int32_t term : terms) {
      if (may_sum(term) && is_private(term) && is_lone(producers_[term], "conv_backward_data")) {
        fusion.product = std::max(fusion.product, producers_[term]);
      }
    }
    if (fusion.product >= 0) {
      take(fusion.product);
    }
  }

  /// Only a ReLU that was fused leaves a mask.
  void absorb_gate(Fusion& fusion) {
    const auto& inputs = graph_.nodes[fusion.core].inputs;
    const std::int32_t relu = producers_[inputs[1]];
    const std::int32_t source = producers_[inputs[0]];
    if (relu >= 0 && fusions_[positions_[relu]].relu == relu && is_private(inputs[0]) &&
        (is_lone(source, "conv_backward_data") || is_lone(source, "linear_backward_data"))) {
      fusion.product = take(source);
    }
  }

  void absorb_bias(Fusion& fusion) {
    const Node& product = graph_.nodes[fusion.core];
    for (const std::int32_t reader : consumers_[product.inputs[0]]) {
      if (reader > fusion.core && is_lone(reader, "bias_backward") &&
          graph_.nodes[reader].layer == product.layer) {
        fusion.bias = take(reader);
        const std::int32_t sum = graph_.nodes[reader].outputs[0];
        if (is_private(sum) && is_lone(consumers_[sum][0], "cast")) {
          fusion.bias_cast = take(consumers_[sum][0]);
        }
        return;
      }
    }
  }

  const Graph& graph_;
  std::vector<Fusion> fusions_; // One that was absorbed is left empty.
  bool deterministic_;
  std::vector<std::int32_t> producers_;
  std::vector<std::vector<std::int32_t>> consumers_;
  std::vector<std::size_t> positions_; // Of each node's fusion, before any moved.
};

} // namespace

std::vector<Fusion> absorb_into_products(const Graph& graph, std::vector<Fusion> fusions,
                                         bool deterministic) {
  return Absorber(graph, std::move(fusions), deterministic).run();
}

} // namespace bh::planning
