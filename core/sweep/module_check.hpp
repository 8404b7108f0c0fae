#pragma once

#include "scenario/settings.hpp"

namespace bh::host {

/// If the model is a PyTorch module, runs its import on `reference`, and throws Error unless that
/// gives the module's own outputs. Once one worker has seen that, the run's others return at once.
void require_true_import(const Settings& settings);

} // namespace bh::host
