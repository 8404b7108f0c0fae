#include "importers/onnx/model/outputs.hpp"

#include "importers/onnx/translate.hpp"

#include <algorithm>
#include <utility>

namespace bh::importer {
namespace {

/// Empty if the output can be used.
std::string fault_of(const Translation& graph, const std::string& name) {
  const auto found = graph.values.find(name);
  if (found != graph.values.end() && found->second.is_missing()) {
    return "these ops are not supported: " + refusals_behind(graph, {name});
  }
  const Activation* y = found != graph.values.end() ? graph.activation(name) : nullptr;
  if (y == nullptr || !y->layer().reads_input || y->layer().holds_indices) {
    return "its output " + name + " is not a tensor that is computed from its inputs";
  }
  if (std::ranges::count(graph.file.bfloat16_outputs, name) != 0 &&
      graph.producers.contains(name) && graph.producers.at(name)->op.starts_with("Cast")) {
    return "its output " + name + " is rounded to bfloat16 by a Cast, which no layer does";
  }
  // With another size than the file's, a Reshape's -1 may have taken up the difference.
  if (!graph.inputs.replaced.empty() && y->rank() > 0 && has_stored(y->view.factors[0])) {
    return "its output " + name + " would not have one row for each sample";
  }
  return "";
}

Activation as_output(Activation y, const Dims& taken) {
  if (y.rank() > 0 && !y.view.channel_dim()) {
    const std::size_t classes = y.rank() <= 3 ? y.rank() - 1 : 1;
    const bool is_one_channel = y.view.extent[0] == 1 && y.rank() > 2;
    y = has_batch(y.view.factors[classes]) || is_one_channel ? y : with_channels(y, classes);
  }
  while (y.layer().kind == "input" || std::ranges::count(taken, y.index) != 0) {
    y = y.then("reshape", {{"to", sizes_of(y.view.extent)}});
  }
  return y;
}

/// Whether it would work as well on another number of channels, but for its argument `to`.
bool keeps_channels(const Layers& layers, const Layer& layer) {
  static const std::set<std::string> kinds{
      "softmax", "log_softmax", "log",      "sigmoid", "relu",   "leaky_relu", "tanh",   "affine",
      "dropout", "avg_pool",    "max_pool", "mean",    "reduce", "resize",     "reshape"};
  return kinds.contains(layer.kind) && layers[layer.from[0]].extent[0] == layer.extent[0];
}

} // namespace

Dims Outputs::layers() const {
  Dims all;
  for (const Output& output : kept) {
    all.push_back(output.value.index);
  }
  return all;
}

Outputs collect_outputs(Translation& graph) {
  require(!graph.file.graph.outputs.empty(), "it has no output");
  graph.layers.scope.clear();
  Outputs outputs;
  for (const std::string& name : graph.file.graph.outputs) {
    if (const std::string fault = fault_of(graph, name); fault.empty()) {
      outputs.kept.push_back({name, as_output(*graph.activation(name), outputs.layers()),
                              outputs.kept.size() + outputs.left_out.size()});
    } else {
      require(!outputs.kept.empty(), fault);
      outputs.left_out.push_back(name);
      outputs.left_out.back().append(" is left out, since ").append(fault);
    }
  }
  return outputs;
}

bool drop_final_softmax(Activation& scores) {
  const Layers& layers = *scores.layers;
  const Layer& last =
      scores.layer().kind == "log" ? layers[scores.layer().from[0]] : scores.layer();
  const bool drops = last.kind.ends_with("softmax") && layers[last.from[0]].kind != "input";
  scores.index = drops ? last.from[0] : scores.index;
  return drops;
}

std::optional<std::size_t> replace_head(Activation& scores, std::int64_t classes) {
  Layers& layers = *scores.layers;
  Dims chain{scores.index};
  while (keeps_channels(layers, layers[chain.back()])) {
    chain.push_back(layers[chain.back()].from[0]);
  }
  Layer& head = layers[chain.back()];
  if (!head.is_product() || (head.kind != "linear" && head.get<std::int64_t>("groups") > 1)) {
    return std::nullopt;
  }
  if (const auto dim = scores.view.channel_dim()) {
    scores.view.factors[*dim] = factors_of(classes, scores.view.stride_of(0));
  }
  scores.view.extent[0] = classes;
  head.replaced_outputs = head.extent[0];
  for (const std::size_t index : chain) {
    Layer& layer = layers[index];
    layer.extent[0] = classes;
    if (layer.arguments.contains("to")) {
      layer.arguments["to"] = sizes_of(layer.extent);
    }
  }
  head.arguments["out"] = classes;
  head.replaced = std::exchange(head.values, {});
  return chain.back();
}

} // namespace bh::importer
