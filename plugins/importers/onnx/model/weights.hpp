// Passes over the layers that `outputs` need, which settle what each layer's parameters are.
#pragma once

#include "importers/onnx/tensors/layers.hpp"

namespace bh::importer {

/// A parameter for each channel, added to or multiplied with a result that nothing else reads,
/// becomes that product's or norm's own bias or scale.
void absorb_parameters(Layers& layers, const Dims& outputs);

/// Makes the names unique, and where it can those of the modules that the weights are named after.
void name_layers(Layers& layers, const Dims& outputs);

/// Lets layers that read one tensor share a parameter. After name_layers. Where they cannot, that
/// would train another network, and is refused if `training`.
void tie_parameters(Layers& layers, const Dims& outputs, bool training);

} // namespace bh::importer
