#pragma once

#include "base/json_fields.hpp"
#include "loader/open_backend.hpp"

namespace bh::host {

/// The device's measured peak rates: the two roofs of a roofline plot.
struct Ceilings {
  double flops_per_second = 0; ///< In a convolution or a large matrix product.
  double bytes_per_second = 0; ///< Read and written in a large copy.
  BH_FIELDS(flops_per_second, bytes_per_second)

  /// A layer may beat the probes, through its shape or less noise. Its rate is then the ceiling.
  void raise_to(double flops, double ms) {
    flops_per_second = std::max(flops_per_second, ms > 0 ? 1000 * flops / ms : 0);
  }
};

Ceilings measure_ceilings(const OpenBackend& backend, bh_dtype dtype, std::uint32_t compile_flags);

} // namespace bh::host
