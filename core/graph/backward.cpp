#include "graph/network.hpp"

namespace bh::host {
namespace {

using Tensors = std::vector<std::int32_t>;

class Differentiator {
public:
  Differentiator(Network network, bool input_too)
      : network_(std::move(network)), graph_(network_.graph), wanted_(graph_.tensors.size(), false),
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

  Network run(double loss_weight) && {
    network_.loss_scale = graph_.add({"loss.scale", {}, BH_F32, BH_PLAIN, BH_INPUT});
    const std::vector<Node> forward = graph_.nodes;
    for (auto node = forward.rbegin(); node != forward.rend(); ++node) {
      layer_ = node->layer;
      if (node->op == "cross_entropy") {
        emit("cross_entropy_backward", {node->inputs[0], node->inputs[1], network_.loss_scale},
             {node->inputs[0]}, {{"weight", {loss_weight}}});
      } else if (node->op == "sum") {
        emit("sum_backward", {network_.loss_scale}, node->inputs, {{"weight", {loss_weight}}});
      } else if (wanted_[node->outputs[0]]) {
        differentiate(*node, total_gradient(node->outputs[0]));
      }
    }
    if (wanted_[network_.input]) {
      network_.input_gradient = total_gradient(network_.input);
      graph_.tensors[network_.input_gradient].role = BH_OUTPUT;
    }
    return std::move(network_);
  }

private:
  void differentiate(const Node& node, std::int32_t dy) {
    const Tensors& in = node.inputs;
    if (node.op == "conv" || node.op == "linear") {
      // The weights' gradient comes first, so that a backend can start it on another stream.
      emit(node.op + "_backward_weights", {dy, in[0]}, {in[1]}, node.attributes);
      if (in.size() > 2) {
        emit("bias_backward", {dy}, {in[2]});
      }
      emit(node.op + "_backward_data", {dy, in[1]}, {in[0]}, node.attributes);
    } else if (node.op == "batch_norm") {
      emit("batch_norm_backward", {dy, in[0], in[1], node.outputs[1], node.outputs[2]},
           {in[0], in[1], in[2]});
    } else if (node.op == "relu" || node.op == "softmax") {
      emit(node.op + "_backward", {dy, node.outputs[0]}, in);
    } else if (node.op.ends_with("max_pool")) {
      emit(node.op + "_backward", {dy, node.outputs[1]}, in, node.attributes);
    } else if (node.op.ends_with("avg_pool")) {
      emit(node.op + "_backward", {dy}, in, node.attributes);
    } else if (node.op == "clip" || node.op.ends_with("sigmoid") || node.op == "silu" ||
               node.op == "hard_swish") {
      emit(node.op + "_backward", {dy, in[0]}, in, node.attributes);
    } else if (node.op == "multiply") {
      const bool shared = graph_.tensors[in[0]].shape != graph_.tensors[in[1]].shape;
      emit("multiply", {dy, in[1]}, {in[0]});
      emit(shared ? "multiply_backward" : "multiply", {dy, in[0]}, {in[1]});
    } else if (node.op == "cast" || node.op == "dropout" || node.op == "reshape") {
      emit(node.op, {dy}, in, node.attributes);
    } else if (node.op == "add") {
      terms_[in[0]].push_back(dy);
      terms_[in[1]].push_back(dy);
    } else if (node.op == "concat") {
      double offset = 0;
      for (const std::int32_t part : in) {
        emit("slice", {dy}, {part}, {{"offset", {offset}}});
        offset += static_cast<double>(graph_.tensors[part].shape.c);
      }
    } else {
      node.refuse("it has no gradient");
    }
  }

  /// Adds a node whose outputs are gradients of `targets`, unless none of those is wanted.
  void emit(const std::string& op, Tensors inputs, const Tensors& targets,
            Attributes attributes = {}) {
    if (std::ranges::none_of(targets, [&](std::int32_t target) { return wanted_[target]; })) {
      return;
    }
    Tensors outputs;
    for (const std::int32_t target : targets) {
      outputs.push_back(terms_[target].emplace_back(gradient_like(target)));
    }
    graph_.nodes.push_back(
        {layer_, op, std::move(inputs), outputs, std::move(attributes), BH_BACKWARD});
    for (std::size_t i = 0; i < targets.size(); ++i) {
      if (const auto found = variables_.find(targets[i]); found != variables_.end()) {
        deliver(*found->second, outputs[i]);
      }
    }
  }

  /// At O1 a gradient is computed in half and stored in fp32.
  void deliver(Variable& variable, std::int32_t gradient) {
    variable.gradient = gradient;
    if (graph_.tensors[gradient].dtype != variable.gradient_dtype) {
      variable.gradient = gradient_like(variable.tensor);
      graph_.tensors[variable.gradient].dtype = variable.gradient_dtype;
      graph_.tensors[gradient].name +=
          std::string(".") + dtype_name(graph_.tensors[gradient].dtype);
      graph_.nodes.push_back({layer_, "cast", {gradient}, {variable.gradient}, {}, BH_BACKWARD});
    }
    graph_.tensors[variable.gradient].role = BH_GRADIENT;
  }

  /// Sums what the tensor's readers sent back.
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
  std::vector<bool> wanted_;   // Depends on something whose gradient is asked for.
  std::vector<Tensors> terms_; // Gradients that add up to each forward tensor's.
  std::map<std::int32_t, Variable*> variables_;
  std::string layer_;
};

} // namespace

Network add_backward(Network network, double loss_weight, bool input_too) {
  return Differentiator(std::move(network), input_too).run(loss_weight);
}

} // namespace bh::host
