// The engines that cuDNN and cuBLASLt offer for one pass of one layer.
#pragma once

#include "common/cuda/runtime.hpp"
#include "common/window.hpp"

#include <cublasLt.h>
#include <cudnn.h>

#include <functional>

namespace bh::cudnn {

/// A stream with handles of its own: a handle's hidden resources must not serve two streams.
class Lane {
public:
  explicit Lane(cudaStream_t stream);

  void use(cudaStream_t stream);
  cudaStream_t stream() const { return stream_; }
  cudnnHandle_t cudnn() const { return cudnn_.get(); }
  cublasLtHandle_t blas() const { return blas_.get(); }

private:
  cudaStream_t stream_ = nullptr;
  cuda::Handle<cudnnHandle_t, cudnnDestroy> cudnn_;
  cuda::Handle<cublasLtHandle_t, cublasLtDestroy> blas_;
};

struct Problem {
  Window window; ///< With padded channel counts, unless it has groups.
  Pass pass = Pass::forward;
  bool linear = false;
  bh_dtype dtype = BH_F32;
  bh_dtype result_dtype = BH_F32; ///< Differs only for the weights' pass of a linear layer.
  bool tf32 = false;
  bool deterministic = false;
  std::uint64_t workspace_cap = 0;
};

/// The node's two inputs, in its order, and its output.
struct Operands {
  void* first = nullptr;
  void* second = nullptr;
  void* result = nullptr;
  void* workspace = nullptr;
  bool add = false; ///< Add to the result. Only the engines of linear layers can.
};

struct Engine {
  std::string name;
  std::uint64_t workspace_bytes = 0;
  bool tensor_cores = false;
  std::function<void(const Lane&, const Operands&)> launch; ///< Empty if it cannot be built.
};

/// An engine that is not built yet, since building loads or compiles its kernels.
struct Candidate {
  std::string name;
  bool compiled_at_run_time = false;
  std::function<Engine()> build;
};

/// Both give those that keep to the problem's precision and determinism, best guess first, and
/// those compiled at run time last.
std::vector<Candidate> convolution_candidates(const Problem& problem, const Lane& lane);
std::vector<Candidate> linear_candidates(const Problem& problem, const Lane& lane);

} // namespace bh::cudnn
