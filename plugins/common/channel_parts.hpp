#pragma once

#include <cstdint>

namespace bh {

/// The most tensors that a kernel reads or writes as one activation. Their addresses travel as
/// kernel arguments.
inline constexpr int max_channel_parts = 32;

/// Kernels move 8 channels at a time, so each of several parts must have a multiple of 8.
constexpr bool is_whole_packs(std::int64_t channels) { return channels % 8 == 0; }

} // namespace bh
