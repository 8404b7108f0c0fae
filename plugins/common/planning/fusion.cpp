#include "common/planning/fusion.hpp"

#include "common/channel_parts.hpp"

#include <set>

namespace bh::planning {
namespace {

/// Kernels move 8 channels at a time.
bool is_aligned(const Tensor& part) { return part.shape.c % 8 == 0; }

class Fuser {
public:
  explicit Fuser(const Graph& graph)
      : graph_(graph), producers_(graph.producers()), consumers_(graph.consumers()),
        taken_(graph.nodes.size(), false) {}

  std::vector<Fusion> run() {
    const auto count = static_cast<std::int32_t>(graph_.nodes.size());
    // From the end, so that an add joins the later of two batch norms that feed it.
    for (std::int32_t i = count - 1; i >= 0; --i) {
      if (op(i) == "batch_norm" || op(i) == "batch_norm_inference") {
        fuse_forward(i);
      }
    }
    for (std::int32_t i = 0; i < count; ++i) {
      if (op(i) == "relu_backward") {
        fuse_backward(i);
      } else if (op(i).ends_with("_backward_weights")) {
        keep({.core = i, .cast = follower(i, "cast")}, i);
      } else if (op(i) == "batch_norm_backward" && !taken_[i]) {
        keep_with_tail({.core = i}, i);
      } else if (op(i) == "conv" || op(i) == "linear") {
        keep_masking({.core = i, .relu = follower(i, "relu")}, i);
      }
    }
    for (std::int32_t i = 0; i < count; ++i) {
      if (!taken_[i]) {
        keep({.core = i}, i);
      }
    }
    std::vector<Fusion> ordered;
    ordered.reserve(by_position_.size());
    for (const auto& entry : by_position_) {
      ordered.push_back(entry.second);
    }
    return ordered;
  }

private:
  const std::string& op(std::int32_t node) const { return graph_.nodes[node].op; }

  /// The free node of kind `wanted` that alone reads `node`'s result, or -1.
  std::int32_t follower(std::int32_t node, const char* wanted) const {
    const std::int32_t tensor = graph_.nodes[node].outputs[0];
    const auto& readers = consumers_[tensor];
    const bool alone = graph_.tensors[tensor].role == BH_INTERNAL && readers.size() == 1;
    return alone && !taken_[readers[0]] && op(readers[0]) == wanted ? readers[0] : -1;
  }

  void fuse_forward(std::int32_t norm) {
    Fusion fusion{.core = norm, .add = follower(norm, "add")};
    fusion.relu = follower(std::max(norm, fusion.add), "relu");
    keep_masking(fusion, fusion.nodes().back());
  }

  void keep_masking(const Fusion& fusion, std::int32_t position) {
    if (fusion.relu >= 0) {
      masked_.insert(graph_.nodes[fusion.relu].outputs[0]);
    }
    keep(fusion, position);
  }

  /// Runs where the ReLU's gradient stood, since other nodes may read that.
  void fuse_backward(std::int32_t relu) {
    const Node& node = graph_.nodes[relu];
    if (!masked_.contains(node.inputs[1])) {
      return;
    }
    const std::int32_t before = producers_[node.inputs[0]];
    const bool feeds_only_this =
        before >= 0 && !taken_[before] && follower(before, "relu_backward") == relu;
    for (const std::int32_t reader : consumers_[node.outputs[0]]) {
      const auto& inputs = graph_.nodes[reader].inputs;
      const auto is_ready = [&](std::int32_t tensor) { return producers_[tensor] < relu; };
      if (op(reader) == "batch_norm_backward" && !taken_[reader] &&
          std::all_of(inputs.begin() + 1, inputs.end(), is_ready)) {
        const bool sums = feeds_only_this && op(before) == "add";
        keep_with_tail({.core = reader, .add = sums ? before : -1, .relu = relu}, relu);
        return;
      }
    }
    if (feeds_only_this && op(before).ends_with("_pool_backward")) {
      keep({.core = before, .relu = relu}, relu);
    }
  }

  /// Adds what follows batch_norm_backward in a densely connected network.
  void keep_with_tail(Fusion fusion, std::int32_t position) {
    if (const std::int32_t add = follower(fusion.core, "add"); add >= 0) {
      const auto is_ready = [&](std::int32_t tensor) {
        return producers_[tensor] == fusion.core || producers_[tensor] < position;
      };
      fusion.sum = std::ranges::all_of(graph_.nodes[add].inputs, is_ready) ? add : -1;
    }
    const std::int32_t result = graph_.nodes[std::max(fusion.core, fusion.sum)].outputs[0];
    if (is_shared_out(result)) {
      fusion.slices = consumers_[result];
    }
    keep(fusion, position);
  }

  /// Only slices read it, and they cover its channels once, in order.
  bool is_shared_out(std::int32_t tensor) const {
    std::int64_t covered = 0;
    for (const std::int32_t reader : consumers_[tensor]) {
      const Node& node = graph_.nodes[reader];
      if (node.op != "slice" || node.number("offset") != static_cast<double>(covered) ||
          !is_aligned(graph_.output(node, 0))) {
        return false;
      }
      covered += graph_.output(node, 0).shape.c;
    }
    return graph_.tensors[tensor].role == BH_INTERNAL &&
           covered == graph_.tensors[tensor].shape.c &&
           consumers_[tensor].size() <= most_channel_parts;
  }

  void keep(const Fusion& fusion, std::int32_t position) {
    for (const std::int32_t node : fusion.nodes()) {
      taken_[node] = true;
    }
    by_position_[position] = fusion;
  }

  const Graph& graph_;
  std::vector<std::int32_t> producers_;
  std::vector<std::vector<std::int32_t>> consumers_;
  std::vector<bool> taken_;
  std::set<std::int32_t> masked_; // Results of fused ReLUs, which can leave a bit mask.
  std::map<std::int32_t, Fusion> by_position_;
};

} // namespace

std::vector<std::int32_t> Fusion::nodes() const {
  std::vector<std::int32_t> members{core,    add,  relu,      cast,    sum,
                                    product, bias, bias_cast, partner, partner_product};
  members.insert(members.end(), slices.begin(), slices.end());
  std::erase(members, -1);
  std::ranges::sort(members);
  return members;
}

std::vector<Fusion> fuse(const Graph& graph) { return Fuser(graph).run(); }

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
  return graph.nodes[fusion.core].op.ends_with("_backward_weights") &&
         is_gradient(std::max(fusion.core, fusion.cast)) &&
         is_gradient(std::max(fusion.bias, fusion.bias_cast));
}

Views find_views(const Graph& graph) {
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
    std::vector<std::int32_t> parts;
    for (const std::int32_t input : node.inputs) {
      std::ranges::copy(parts_of(views, input), std::back_inserter(parts));
    }
    if (graph.tensors[result].role == BH_INTERNAL && parts.size() <= most_channel_parts &&
        std::ranges::all_of(consumers[result], takes_parts) &&
        std::ranges::all_of(parts, [&](auto part) { return is_aligned(graph.tensors[part]); })) {
      views[result] = std::move(parts);
    }
  }
  return views;
}

std::vector<std::int32_t> parts_of(const Views& views, std::int32_t tensor) {
  const auto found = views.find(tensor);
  return found != views.end() ? found->second : std::vector{tensor};
}

} // namespace bh::planning
