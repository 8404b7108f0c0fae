// Where each parameter's values lie among the file's tensors, so that the host can load and save
// them under the file's names and shapes.
#pragma once

#include "importers/onnx/model/outputs.hpp"

namespace bh::importer {

/// The model file's sections `state_dict` and `frozen`.
std::string sources_text(const Translation& graph, const Outputs& outputs);

} // namespace bh::importer
