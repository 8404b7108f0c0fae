// The convolution kernels of oneDNN that are not to be used, by the names that it gives them. Each
// fault was seen in version 2.6, on random windows against plain loops; the forward one
// only with AMX's instructions emulated.
#pragma once

#include "common/window.hpp"

#include <string_view>

namespace bh::onednn {

inline bool is_faulty(std::string_view kernel, const Window& window, Pass pass) {
  if (pass == Pass::forward) {
    // Wrong results at some strides.
    return kernel.starts_with("brgconv:") && kernel.find("amx") != std::string_view::npos &&
           window.stride.h * window.stride.w > 1;
  }
  if (pass == Pass::data) {
    // Wrong results where the sum has an odd number of terms.
    return kernel.starts_with("jit_bf16_1x1") && window.y.c / window.groups % 2 != 0;
  }
  if (kernel.find("1x1") != std::string_view::npos) {
    // It writes past its scratchpad if the input channels do not fill their blocks.
    return window.stride.h * window.stride.w > 1 && window.filter().c % 16 != 0;
  }
  // Wrong rows under a dilation, and unwritten scratchpad in the sums where x is that narrow.
  return (kernel.starts_with("jit:") || kernel.starts_with("jit_bf16:")) &&
         kernel.ends_with("bf16") && (window.dilation.h > 1 || window.x.w < window.stride.w);
}

} // namespace bh::onednn
