#pragma once

#include "cli/arguments.hpp"
#include "cli/device_probe.hpp"
#include "scenario/resolve.hpp"

namespace bh::host {

struct GpuChoice {
  std::vector<std::int32_t> indices{0};
  std::string why_none;                 ///< Empty if a GPU is in use.
  std::vector<ProbedDevice> cards = {}; ///< Those in use.

  /// Whether one of them admits only one process at a time.
  bool is_exclusive() const;
  /// Of the smallest, in bytes; 0 if it does not say.
  double least_memory() const;
  /// Marks a cell as unavailable if it needs a GPU and none is in use, or cannot share it.
  void apply_to(Cell& cell) const;
};

/// By --device. A GPU counts only if it can be opened and can load our kernels.
GpuChoice choose_gpu(const Arguments& arguments, const Catalog& catalog);

} // namespace bh::host
