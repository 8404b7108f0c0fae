// Softmax over the channels of each row, and its gradient. One warp owns a row. At the size of a
// classifier's output, both are bound by launch latency.
#include "common/cuda/elements.cuh"
#include "common/cuda/kernels.hpp"

namespace bh::cuda {
namespace {

/// launch_flat's blocks are whole warps, so the 32 indices of a row run as one warp.
struct RowWarp {
  Rows rows;

  __device__ std::int64_t start(std::int64_t index) const {
    return index / 32 * padded(rows.channels);
  }

  /// The sum of term(channel) over the real channels, in every lane.
  template <class Term> __device__ float sum(Term term) const {
    float total = 0;
    for (int c = static_cast<int>(threadIdx.x % 32); c < rows.channels; c += 32) {
      total += term(c);
    }
    return warp_sum(total);
  }

  template <class Value> __device__ void write(void* to, std::int64_t first, Value value) const {
    for (int c = static_cast<int>(threadIdx.x % 32); c < padded(rows.channels); c += 32) {
      store_float(to, rows.dtype, first + c, c < rows.channels ? value(c) : 0.0F);
    }
  }
};

struct Softmax : RowWarp {
  const void* x;
  void* y;

  __device__ void operator()(std::int64_t index) const {
    const std::int64_t first = start(index);
    float largest = -INFINITY;
    for (int c = static_cast<int>(threadIdx.x % 32); c < rows.channels; c += 32) {
      largest = fmaxf(largest, load_float(x, rows.dtype, first + c));
    }
    for (int distance = 16; distance > 0; distance /= 2) {
      largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, distance));
    }
    const auto weight = [&](int c) { return expf(load_float(x, rows.dtype, first + c) - largest); };
    const float total = sum(weight);
    write(y, first, [&](int c) { return weight(c) / total; });
  }
};

struct SoftmaxGradient : RowWarp {
  const void* dy;
  const void* y;
  void* dx;

  __device__ void operator()(std::int64_t index) const {
    const std::int64_t first = start(index);
    const auto at = [&](const void* data, int c) {
      return load_float(data, rows.dtype, first + c);
    };
    const float dot = sum([&](int c) { return at(dy, c) * at(y, c); });
    write(dx, first, [&](int c) { return at(y, c) * (at(dy, c) - dot); });
  }
};

} // namespace

void softmax(const Rows& rows, const void* x, void* y, cudaStream_t stream) {
  launch_flat(32 * rows.count, stream, Softmax{{rows}, x, y});
}

void softmax_backward(const Rows& rows, const void* dy, const void* y, void* dx,
                      cudaStream_t stream) {
  launch_flat(32 * rows.count, stream, SoftmaxGradient{{rows}, dy, y, dx});
}

} // namespace bh::cuda
