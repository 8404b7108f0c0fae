#pragma once

namespace bh {

/// The most tensors that a kernel reads or writes as one activation. Their addresses travel as
/// kernel arguments.
inline constexpr int most_channel_parts = 32;

} // namespace bh
