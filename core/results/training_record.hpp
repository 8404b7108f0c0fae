#pragma once

#include "base/json_fwd.hpp"
#include "step/training.hpp"

namespace bh::host {

/// Adds an epoch of `seed` to a cell's record, and sums up the seeds so far. Training's loss, scale
/// and skipped steps replace those of the timing.
void record_epoch(Json& record, std::int64_t seed, const Epoch& epoch);

} // namespace bh::host
