// Weights and batches that make faults show. They are fitted to each other on the oracle, so that
// every layer's result has a spread of about 1, however deep the network is.
#pragma once

#include "verify/batch.hpp"

namespace bh::host {

enum class ProbeKind : std::uint8_t {
  /// Half of each channel's ReLUs are off. Forward values stay tight, but values near zero make
  /// gradients noisy.
  live,
  /// Each channel's ReLUs are all on or all off, where a bias or a beta can make them so. Gradients
  /// are then tight too.
  quiet
};

struct Probe {
  std::vector<Array> variables; ///< In fp32.
  /// By tensor: the root mean square of what differs between samples.
  std::map<std::int32_t, double> output_spreads;
};

/// Whether the two kinds of probe differ for it.
bool has_kinks(const Graph& graph);

/// The share of a batch's pixels that repeat their neighbour.
double flatness_of(const Workload& workload, const Dataset& data);

Probe make_probe(Oracle& oracle, const Workload& workload, const Dataset& data, Mode mode,
                 ProbeKind kind, std::uint64_t key);

} // namespace bh::host
