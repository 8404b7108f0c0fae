// The engines that cuDNN and cuBLASLt offer. They have no tails, and never look for overflow.
#pragma once

#include "common/planning/engine.hpp"

#include <cublasLt.h>
#include <cudnn.h>

#include <array>

namespace bh::cudnn {

using namespace planning;

/// A pair for each lane, since a handle's hidden resources must not serve two streams.
class Handles {
public:
  Handles();

  /// Set to the lane's stream.
  cudnnHandle_t cudnn(const Lane& lane);
  cublasLtHandle_t blas(const Lane& lane) const { return pairs_[lane.side ? 1 : 0].blas.get(); }

private:
  struct Pair {
    cudaStream_t stream = nullptr;
    cuda::Handle<cudnnHandle_t, cudnnDestroy> cudnn;
    cuda::Handle<cublasLtHandle_t, cublasLtDestroy> blas;
  };

  std::array<Pair, 2> pairs_;
};

/// These overwrite their result, in the operands' type.
std::vector<Candidate> convolution_candidates(const Problem& problem, Handles& handles,
                                              const Lane& main);
/// These can also add to it, and widen it to fp32.
std::vector<Candidate> linear_candidates(const Problem& problem, const Handles& handles);

} // namespace bh::cudnn
