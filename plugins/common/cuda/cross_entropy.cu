// Mean cross entropy over fp32 logits, and its gradient. One warp owns a sample. The loss is summed
// by a single block, in a fixed order. Both kernels are bound by launch latency.
#include "common/cuda/elements.cuh"
#include "common/cuda/kernels.hpp"

namespace bh::cuda {
namespace {

constexpr int loss_warps = 32;
constexpr int gradient_warps = 4;

struct Softmax {
  float largest;
  int prediction; ///< The first of the largest logits.
  float sum;      ///< Of exp(logit - largest).
};

__device__ Softmax warp_softmax(const float* row, int classes) {
  Softmax s{-INFINITY, classes, 0};
  for (int c = static_cast<int>(threadIdx.x); c < classes; c += 32) {
    if (row[c] > s.largest) {
      s = {row[c], c, 0};
    }
  }
  for (int distance = 16; distance > 0; distance /= 2) {
    const float value = __shfl_xor_sync(~0U, s.largest, distance);
    const int index = __shfl_xor_sync(~0U, s.prediction, distance);
    if (value > s.largest || (value == s.largest && index < s.prediction)) {
      s = {value, index, 0};
    }
  }
  for (int c = static_cast<int>(threadIdx.x); c < classes; c += 32) {
    s.sum += expf(row[c] - s.largest);
  }
  s.sum = warp_sum(s.sum);
  return s;
}

__global__ void __launch_bounds__(32 * loss_warps)
    mean_cross_entropy(const Logits logits, float* loss, std::int32_t* correct) {
  __shared__ float losses[loss_warps];
  __shared__ int hits[loss_warps];
  wait_for_prior_grids();
  launch_dependent_grids();
  float own_loss = 0;
  int own_hits = 0;
  for (std::int64_t n = threadIdx.y; n < logits.rows.count; n += loss_warps) {
    const float* row = logits.values + n * padded(logits.rows.channels);
    const int label = logits.labels[n];
    const Softmax s = warp_softmax(row, static_cast<int>(logits.rows.channels));
    own_loss += logf(s.sum) + (s.largest - row[label]);
    own_hits += s.prediction == label ? 1 : 0;
  }
  if (threadIdx.x == 0) {
    losses[threadIdx.y] = own_loss;
    hits[threadIdx.y] = own_hits;
  }
  __syncthreads();
  if (threadIdx.x == 0 && threadIdx.y == 0) {
    for (int warp = 1; warp < loss_warps; ++warp) {
      own_loss += losses[warp];
      own_hits += hits[warp];
    }
    *loss = own_loss / static_cast<float>(logits.rows.count);
    *correct = own_hits;
  }
}

__global__ void cross_entropy_gradient(const Logits logits, const float* scale, float weight,
                                       float* gradient) {
  wait_for_prior_grids();
  launch_dependent_grids();
  const std::int64_t n = std::int64_t{blockIdx.x} * gradient_warps + threadIdx.y;
  if (n >= logits.rows.count) {
    return;
  }
  const int classes = static_cast<int>(logits.rows.channels);
  const std::int64_t pitch = padded(classes);
  const float* row = logits.values + n * pitch;
  const Softmax s = warp_softmax(row, classes);
  const float factor = *scale * weight / static_cast<float>(logits.rows.count);
  for (int c = static_cast<int>(threadIdx.x); c < pitch; c += 32) {
    const float target = c == logits.labels[n] ? 1.0F : 0.0F;
    gradient[n * pitch + c] =
        c < classes ? (expf(row[c] - s.largest) / s.sum - target) * factor : 0.0F;
  }
}

} // namespace

void cross_entropy(const Logits& logits, float* loss, std::int32_t* correct, cudaStream_t stream) {
  launch(mean_cross_entropy, {1, dim3(32, loss_warps)}, stream, logits, loss, correct);
}

void cross_entropy_backward(const Logits& logits, const float* scale, float weight, float* gradient,
                            cudaStream_t stream) {
  const auto blocks =
      static_cast<unsigned>((logits.rows.count + gradient_warps - 1) / gradient_warps);
  launch(cross_entropy_gradient, {blocks, dim3(32, gradient_warps)}, stream, logits, scale, weight,
         gradient);
}

} // namespace bh::cuda
