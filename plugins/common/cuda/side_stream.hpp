#pragma once

#include "common/cuda/runtime.hpp"

#include <span>
#include <utility>

namespace bh::cuda {

/// A stream that branches off others and joins one again, inside a capture or outside.
class SideStream {
public:
  /// For work that must come after all that is on `streams` so far.
  cudaStream_t after(std::span<const bh_stream> streams) {
    for (bh_stream stream : streams) {
      order(native(stream), stream_.get());
    }
    branched_ = true;
    return stream_.get();
  }

  void join(bh_stream stream) {
    if (std::exchange(branched_, false)) {
      order(stream_.get(), native(stream));
    }
  }

private:
  void order(cudaStream_t first, cudaStream_t then) const {
    record(event_, first);
    wait(then, event_);
  }

  Stream stream_ = make_stream(Priority::high);
  Event event_ = make_event(cudaEventDisableTiming);
  bool branched_ = false;
};

} // namespace bh::cuda
