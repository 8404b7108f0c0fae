#pragma once

#include "loader/open_backend.hpp"

namespace bh::host {

/// What the device reaches when nothing holds it back.
struct Ceilings {
  double flops_per_second = 0; ///< In a convolution or a large matrix product.
  double bytes_per_second = 0; ///< Read and written in a large copy.

  /// A layer may beat the probes, by its shape or by a quieter moment. The device can do that much.
  void raise_to(double flops, double ms) {
    flops_per_second = std::max(flops_per_second, ms > 0 ? 1000 * flops / ms : 0);
  }
};

Ceilings measure_ceilings(const OpenBackend& backend, bh_dtype dtype, std::uint32_t compile_flags);

} // namespace bh::host
