// A cell's entry in results.json, part by part. docs/results.md describes the fields.
#pragma once

#include "measure/conv_layers.hpp"
#include "measure/phases.hpp"
#include "measure/recording.hpp"
#include "measure/timing.hpp"
#include "verify/verifier.hpp"

namespace bh::host {

/// What is known before the cell runs.
Json describe_cell(const Cell& cell);

/// `flags` are those of a plan, with BH_PLAN_REPLAYABLE only if it is replayed.
void record_step(Json& record, const StepRunner& runner, std::uint32_t flags);
void record_groups(Json& record, const CompiledPlan& plan);
void record_verification(Json& record, const Verification& verification);

/// After record_step.
void record_timing(Json& record, const Settings& settings, const Timing& timing);
/// One reading for each round.
void record_readings(Json& record, const std::vector<bh_reading>& readings);
void record_latencies(Json& record, const std::vector<double>& latencies);
/// After record_timing. The times are scaled to add up to the timed step.
void record_phases(Json& record, const PhaseTimes& times);
void record_all_reduce(Json& record, const GradientReducer& reducer, double alone_ms);
/// Gives each launch group its time, as fit_to_phases finds it, and its work. The record must have
/// its phases and its ceilings, which are raised to the fastest group.
void record_parts(Json& record, Recording& recording, const CompiledPlan& plan, bool overlaps);
void record_conv_layers(Json& record, const std::vector<ConvLayer>& layers, Ceilings ceilings);

} // namespace bh::host
