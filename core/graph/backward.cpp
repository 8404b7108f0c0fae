#include "graph/network.hpp"

namespace bh::host {
namespace {

class Differentiator final : public Backward {
public:
  Differentiator(Network network, double loss_weight, bool input_too)
      : network_(std::move(network)), graph_(network_.graph), loss_weight_(loss_weight),
        readers_(graph_.consumers()), wanted_(graph_.tensors.size(), false),
        terms_(graph_.tensors.size()) {
    wanted_[network_.input] = input_too;
    for (Variable& variable : network_.variables) {
      wanted_[variable.tensor] = variable.trainable();
      variables_[variable.tensor] = &variable;
    }
    for (const Node& node : graph_.nodes) {
      wanted_[node.outputs[0]] =
          std::ranges::any_of(node.inputs, [&](std::int32_t input) { return wanted_[input]; });
    }
  }

  Network run() && {
    network_.loss_scale = graph_.add({"loss.scale", {}, BH_F32, BH_PLAIN, BH_INPUT});
    for (const std::int32_t loss : network_.losses) {
      terms_[loss] = {network_.loss_scale};
    }
    const std::vector<Node> forward = graph_.nodes;
    for (auto node = forward.rbegin(); node != forward.rend(); ++node) {
      layer_ = node->layer;
      if (wanted_[node->outputs[0]]) {
        def_of(*node).gradient(*this, *node, total_gradient(node->outputs[0]));
      }
    }
    if (wanted_[network_.input]) {
      network_.input_gradient = total_gradient(network_.input);
      graph_.tensors[network_.input_gradient].role = BH_OUTPUT;
    }
    return std::move(network_);
  }

private:
  const Shape& shape(std::int32_t tensor) const override { return graph_.tensors[tensor].shape; }
  double loss_weight() const override { return loss_weight_; }

  void emit(const std::string& op, Tensors inputs, const Tensors& targets,
            Attributes attributes) override {
    if (!wants_any(targets)) {
      return;
    }
    const Tensors outputs =
        to_vector(targets, [&](std::int32_t target) { return gradient_like(target); });
    graph_.nodes.push_back(
        {layer_, op, std::move(inputs), outputs, std::move(attributes), BH_BACKWARD});
    for (std::size_t i = 0; i < targets.size(); ++i) {
      add_term(outputs[i], targets[i], terms_[targets[i]].empty());
    }
  }

  std::int32_t compute(const std::string& op, Tensors inputs, std::int32_t like,
                       const Tensors& targets, Attributes attributes) override {
    if (!wants_any(targets)) {
      return -1;
    }
    const std::int32_t result = gradient_like(like);
    graph_.nodes.push_back(
        {layer_, op, std::move(inputs), {result}, std::move(attributes), BH_BACKWARD});
    return result;
  }

  void pass(std::int32_t term, std::int32_t target) override {
    if (wanted_[target]) {
      add_term(term, target, false);
    }
  }

  bool wants_any(const Tensors& targets) const {
    return std::ranges::any_of(targets, [&](std::int32_t target) { return wanted_[target]; });
  }

  /// A parameter's gradient is complete once each of its readers has given a term. A `direct` term
  /// can be that gradient itself. Otherwise a cast writes it: at O1 from half to fp32, and after a
  /// sum, since backends need not be able to accumulate into the result of an add.
  void add_term(std::int32_t term, std::int32_t target, bool direct) {
    terms_[target].push_back(term);
    const auto found = variables_.find(target);
    if (found == variables_.end() || !wanted_[target] ||
        terms_[target].size() < readers_[target].size()) {
      return;
    }
    Variable& variable = *found->second;
    const std::int32_t total = variable.gradient = total_gradient(target);
    if (const bh_dtype dtype = graph_.tensors[total].dtype;
        !direct || dtype != variable.gradient_dtype) {
      variable.gradient = gradient_like(target);
      graph_.tensors[variable.gradient].dtype = variable.gradient_dtype;
      graph_.tensors[total].name += std::string(".") + dtype_name(dtype);
      graph_.nodes.push_back({layer_, "cast", {total}, {variable.gradient}, {}, BH_BACKWARD});
    }
    graph_.tensors[variable.gradient].role = BH_GRADIENT;
  }

  std::int32_t total_gradient(std::int32_t tensor) {
    std::int32_t total = terms_[tensor].at(0);
    for (std::size_t i = 1; i < terms_[tensor].size(); ++i) {
      const std::int32_t sum = gradient_like(tensor);
      graph_.nodes.push_back({layer_, "add", {total, terms_[tensor][i]}, {sum}, {}, BH_BACKWARD});
      total = sum;
    }
    return total;
  }

  std::int32_t gradient_like(std::int32_t index) {
    const Tensor& tensor = graph_.tensors[index];
    return graph_.add({tensor.name + ".grad", tensor.shape, tensor.dtype, tensor.kind});
  }

  Network network_;
  Graph& graph_;
  double loss_weight_;
  std::vector<Tensors> readers_; // Forward nodes, by tensor.
  std::vector<bool> wanted_;     // Depends on something whose gradient is asked for.
  std::vector<Tensors> terms_;   // Gradients that add up to each forward tensor's.
  std::map<std::int32_t, Variable*> variables_;
  std::string layer_;
};

} // namespace

Network add_backward(Network network, double loss_weight, bool input_too) {
  return Differentiator(std::move(network), loss_weight, input_too).run();
}

} // namespace bh::host
