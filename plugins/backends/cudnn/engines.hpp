// The engines that cuDNN and cuBLASLt offer. They have next to no epilogues, and never look for
// overflow.
#pragma once

#include "common/planning/engine.hpp"

#include <cublasLt.h>
#include <cudnn.h>

#include <array>

namespace bh::cudnn {

using namespace planning;

inline void check(cudnnStatus_t status, const char* what) {
  if (status != CUDNN_STATUS_SUCCESS) {
    throw Error(std::string(what) + ": " + cudnnGetErrorString(status));
  }
}

inline void check(cublasStatus_t status, const char* what) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw Error(std::string(what) + ": " + cublasLtGetStatusString(status),
                status == CUBLAS_STATUS_NOT_SUPPORTED ? BH_UNSUPPORTED : BH_FAILED);
  }
}

/// A pair for each stream, since a handle's hidden resources must not serve two streams.
class Handles {
public:
  Handles() {
    for (Pair& pair : pairs_) {
      cudnnHandle_t cudnn = nullptr;
      check(cudnnCreate(&cudnn), "starting cuDNN");
      pair.cudnn.reset(cudnn);
      cublasLtHandle_t blas = nullptr;
      if (cublasLtCreate(&blas) != CUBLAS_STATUS_SUCCESS) {
        throw Error("cannot start cuBLASLt");
      }
      pair.blas.reset(blas);
    }
  }

  /// Bound to that stream.
  cudnnHandle_t cudnn(const Stream& stream) {
    Pair& pair = pairs_[stream.side ? 1 : 0];
    if (stream.handle != pair.stream) {
      check(cudnnSetStream(pair.cudnn.get(), stream.handle), "cudnnSetStream");
      pair.stream = stream.handle;
    }
    return pair.cudnn.get();
  }

  cublasLtHandle_t blas(const Stream& stream) const {
    return pairs_[stream.side ? 1 : 0].blas.get();
  }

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
                                              const Stream& main);
/// These can also add to it, and widen it to fp32. They apply EpilogueKind::bias.
std::vector<Candidate> linear_candidates(const Problem& problem, const Handles& handles);
/// For the half types without a mask, where cuDNN has an engine.
std::optional<cuda::AttentionEngine> fused_attention(const cuda::AttentionProblem& problem,
                                                     Handles& handles, const Stream& main);

} // namespace bh::cudnn
