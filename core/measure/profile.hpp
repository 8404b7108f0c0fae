// A profile as results.json stores it. Figures are per step, and rows come longest first.
#pragma once

#include "measure/ceilings.hpp"

#include <set>

namespace bh::host {

/// The row "[idle]" has only a time and a share.
struct KernelRow {
  std::string name;
  double time_ms = 0;
  std::optional<double> calls = {};
  std::optional<double> avg_ms = {};
  std::optional<double> min_ms = {};
  std::optional<double> max_ms = {};
  double share = 0;
  BH_FIELDS(name, time_ms, calls, avg_ms, min_ms, max_ms, share)
};

struct OpRow {
  std::string ops;
  double calls = 0;
  double host_ms = 0;
  double device_ms = 0;
  double flops = 0;
  double bytes = 0;
  double share = 0;
  BH_FIELDS(ops, calls, host_ms, device_ms, flops, bytes, share)
};

struct LayerRow : OpRow {
  std::string layer;
  std::string phase;
  std::string shapes;
  std::string engine;
  bool tensor_cores = false;
  std::set<std::string> kernels;
  BH_FIELDS(layer, ops, phase, shapes, engine, tensor_cores, kernels, calls, host_ms, device_ms,
            flops, bytes, share)
};

struct Profile {
  int steps = 0;
  std::vector<KernelRow> kernels; ///< With the next two, only if a profiler traced the steps.
  std::optional<double> attributed_share;
  std::optional<std::uint64_t> lost_records;
  std::string no_kernels_because;
  std::vector<OpRow> ops;
  std::vector<LayerRow> layers;
  Ceilings ceilings;
  std::string trace; ///< The file's name. A worker sends its content here, and the host saves it.
  std::string text;
  BH_FIELDS(non_negative(steps), omit_empty(kernels), attributed_share, lost_records,
            omit_empty(no_kernels_because), ops, layers, ceilings, trace, text)

  void validate(const JsonReader& in) const {
    if (!kernels.empty()) {
      in.require_keys({"attributed_share", "lost_records"});
    }
  }
};

} // namespace bh::host
