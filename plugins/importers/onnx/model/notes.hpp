#pragma once

#include "importers/onnx/model/outputs.hpp"

namespace bh::importer {

/// Where training the model is not training the network that was exported.
Names training_notes(const Translation& graph, const Outputs& outputs);

} // namespace bh::importer
