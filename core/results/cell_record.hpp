// A cell's entry in results.json, part by part. docs/results.md describes the fields.
#pragma once

#include "profile/conv_layers.hpp"
#include "profile/phases.hpp"
#include "run/timing.hpp"
#include "run/training.hpp"
#include "verify/compare.hpp"

namespace bh::host {

/// What is known before the cell runs.
Json describe_cell(const Cell& cell);

Json to_json(const Finding& finding);
void record_plan(Json& record, const Trainer& trainer);
void record_timing(Json& record, const Trainer& trainer, const Timing& timing);
void record_latencies(Json& record, const std::vector<double>& latencies);
void record_phases(Json& record, const PhaseTimes& times);
void record_conv_layers(Json& record, const std::vector<ConvLayer>& layers,
                        const Ceilings& ceilings);
/// Training's loss, scale and skipped steps replace those of the timing.
void record_epoch(Json& record, const Epoch& epoch);

} // namespace bh::host
