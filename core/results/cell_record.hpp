// Fills in a CellResult from what was measured, part by part.
#pragma once

#include "measure/recording.hpp"
#include "measure/timing.hpp"
#include "results/cell_result.hpp"
#include "verify/verifier.hpp"

namespace bh::host {

/// What is known before the cell runs.
CellResult describe_cell(const Cell& cell);

/// `flags` are those of a plan, with BH_PLAN_REPLAYABLE only if it is replayed.
void record_step(CellResult& result, const StepRunner& runner, std::uint32_t flags);
void record_groups(CellResult& result, const CompiledPlan& plan);
void record_verification(CellResult& result, const Verification& verification);

/// After record_step.
void record_timing(CellResult& result, const Settings& settings, const Timing& timing);
/// One reading for each round.
void record_readings(CellResult& result, const std::vector<bh_reading>& readings);
void record_latencies(CellResult& result, const std::vector<double>& latencies);
/// After record_timing. The times are scaled to add up to the timed step.
void record_phases(CellResult& result, const PhaseTimes& times);
void record_all_reduce(CellResult& result, const GradientReducer& reducer, double alone_ms);
/// Gives each launch group its time, as fit_to_phases finds it, and its work in the `calls` of a
/// step. The result must have its phases and its ceilings, which are raised to the fastest group.
void record_parts(CellResult& result, Recording& recording, const CompiledPlan& plan,
                  std::int64_t calls, bool overlaps);
/// Adds an epoch of `seed`, and updates the means over the seeds so far. Training's loss, scale and
/// skipped steps replace those of the timing.
void record_epoch(CellResult& result, std::int64_t seed, const Epoch& epoch);

} // namespace bh::host
