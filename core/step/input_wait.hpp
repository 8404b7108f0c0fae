#pragma once

#include <cstdint>
#include <optional>

namespace bh::host {

/// How long the device has stood idle for the batches of a streamed training set.
struct InputWait {
  double ms = 0;
  std::int64_t batches = 0;

  InputWait operator-(const InputWait& before) const {
    return {ms - before.ms, batches - before.batches};
  }

  void operator+=(const InputWait& more) {
    ms += more.ms;
    batches += more.batches;
  }

  /// The mean for so many batches. Nothing if none was streamed.
  std::optional<double> ms_for(std::int64_t count) const {
    return batches > 0
               ? std::optional(ms * static_cast<double>(count) / static_cast<double>(batches))
               : std::nullopt;
  }
};

} // namespace bh::host
