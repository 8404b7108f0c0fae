// The ops that multiply matrices, which a CPU backend serves with one function.
#pragma once

#include "common/cpu/loops.hpp"

namespace bh::cpu {

/// Adds them to `ops`.
inline Ops with_products(Ops ops, const decltype(Op::prepare)& prepare) {
  for (const std::string pass : {"", "_backward_data", "_backward_weights"}) {
    ops["conv" + pass] = {{"stride", "pad", "dilation", "groups"}, prepare};
    ops["conv_transpose" + pass] = ops["conv" + pass];
    ops["linear" + pass] = {{}, prepare};
  }
  ops["matmul"] = {{"transpose_a", "transpose_b"}, prepare};
  ops["attention"] = ops["attention_backward"] = {{"heads", "scale", "causal"}, prepare};
  return ops;
}

} // namespace bh::cpu
