#pragma once

#include "base/progress.hpp"
#include "cli/gpu_choice.hpp"
#include "scenario/scenario.hpp"

namespace bh::host {

/// A quick comparison of the backends that can run `model` here, with `sets` applied to it.
/// docs/commands.md has the rules.
Scenario compare_backends_on(const Value& model, const Names& sets, const GpuChoice& gpu,
                             Catalog& catalog, Progress& progress);

} // namespace bh::host
