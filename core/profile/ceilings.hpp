#pragma once

#include "loader/open_backend.hpp"

namespace bh::host {

/// What the device reaches when nothing holds it back.
struct Ceilings {
  double flops_per_second = 0; ///< In a convolution or a large matrix product.
  double bytes_per_second = 0; ///< Read and written in a large copy.
};

Ceilings measure_ceilings(const OpenBackend& backend, bh_dtype dtype, std::uint32_t compile_flags);

} // namespace bh::host
