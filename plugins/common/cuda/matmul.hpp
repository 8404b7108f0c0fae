// Batched products of two activations. Every run gives the same bits.
#pragma once

#include "common/cuda/runtime.hpp"

#include <functional>

namespace bh::cuda {

/// For each of `batch` pairs, c (m x n) = a (m x k) times b (k x n). Matrices are row-major, with
/// rows padded by zeros to a multiple of 8. A transposed operand is stored as its transpose.
struct MatmulProblem {
  std::int64_t batch = 0;
  int m = 0;
  int n = 0;
  int k = 0;
  bool transpose_a = false;
  bool transpose_b = false;
  bh_dtype dtype = BH_F32;
  bool allow_tf32 = false;
};

struct MatmulEngine {
  std::string name;
  bool tensor_cores = false;
  std::function<void(void* a, void* b, void* c, cudaStream_t)> run;
};

/// The fastest kernel that the current GPU has for the problem.
MatmulEngine matmul_engine(const MatmulProblem& problem);

} // namespace bh::cuda
