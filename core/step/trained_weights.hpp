#pragma once

#include "step/step_runner.hpp"

namespace bh::host {

/// The content of a safetensors file that PyTorch loads with strict=True, after the runner has
/// trained the cell's model for all its epochs.
std::string trained_weights(const StepRunner& runner, const Cell& cell);

} // namespace bh::host
