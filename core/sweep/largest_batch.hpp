// `batch: max`.
#pragma once

#include "sweep/job.hpp"

#include <functional>

namespace bh::host {

/// Tries a batch. Gives the share of the memory that it took, or nothing if it did not fit.
using BatchProbe = std::function<std::optional<double>(std::int64_t)>;

/// The largest batch from `least` to `most` that fits, or 0. Above 64 it is rounded down to six
/// significant bits. The shares only guide the search, so that it takes few probes and none far
/// beyond the memory.
std::int64_t largest_batch(const BatchProbe& probe, std::int64_t least, std::int64_t most);

/// Finds the job's largest batch with workers that take a few steps each, and then calls `run` with
/// it: again with a smaller one as long as that runs out of memory.
CellResult run_at_largest_batch(const Job& job, Progress& progress,
                                const std::function<CellResult(const Job&)>& run);

} // namespace bh::host
