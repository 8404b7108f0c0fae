// The six convolution and linear ops, which a CPU backend serves with one function.
#pragma once

#include "common/cpu/loops.hpp"

namespace bh::cpu {

/// Adds them to `ops`.
inline Ops with_products(Ops ops, const decltype(Op::prepare)& prepare) {
  for (const std::string pass : {"", "_backward_data", "_backward_weights"}) {
    ops["conv" + pass] = {{"stride", "pad", "dilation", "groups"}, prepare};
    ops["linear" + pass] = {{}, prepare};
  }
  return ops;
}

} // namespace bh::cpu
