// Handing the finished model to the host.
#pragma once

#include "importers/onnx/model/outputs.hpp"

#include <bench_host/abi.h>

namespace bh::importer {

/// The model file, and the values of its parameters.
void send_model(const Translation& graph, const Outputs& outputs, const bh_model_sink& sink);
/// Where the elements of the file's inputs and outputs lie in the model's.
void send_arrays(const Translation& graph, const Outputs& outputs, const bh_array_sink& sink);

} // namespace bh::importer
