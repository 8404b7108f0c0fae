#include "importers/onnx/model/notes.hpp"

#include <algorithm>

namespace bh::importer {
namespace {

/// By the names that PyTorch's two exporters leave where they have folded a batch norm.
bool shows_folding(const Node& node) {
  return node.op == "Conv" && node.inputs.size() > 2 && !node.outputs.empty() &&
         (node.inputs[1].starts_with("onnx::Conv") || node.outputs[0].starts_with("getitem"));
}

} // namespace

Names training_notes(const Translation& graph, const Outputs& outputs) {
  int biased_convolutions = 0;
  bool normalises = false;
  std::string computed;
  for (const auto& entry : graph.layers.needed_for(outputs.layers())) {
    const Layer& layer = graph.layers[entry.first];
    normalises |= layer.kind.ends_with("norm");
    biased_convolutions += layer.kind == "conv" && layer.values.contains("bias") ? 1 : 0;
    for (const auto& part : layer.values) {
      computed = computed.empty() && part.second.origin.derived ? layer.name : computed;
    }
  }
  Names notes;
  // PyTorch's exporters leave their traces, so only another's file is in doubt.
  const bool folded =
      !graph.file.from_module && std::ranges::any_of(graph.file.graph.nodes, shows_folding);
  if (folded || (biased_convolutions > 0 && !normalises && !graph.file.from_pytorch)) {
    notes.push_back(
        std::string(folded ? "batch norm was folded into its convolutions at export"
                           : "it has no batch norm. If the original had, that was folded away") +
        ", so a training step lacks its work, and trains another network. To keep it, export from "
        "PyTorch with optimize=False, or with dynamo=False and do_constant_folding=False.");
  }
  if (!computed.empty()) {
    notes.push_back("the graph computes some weights from others, first those of " + computed +
                    ". That is done once, and the others are not trained.");
  }
  return notes;
}

} // namespace bh::importer
