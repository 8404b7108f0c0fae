// Attention and its gradients, without a stored score matrix.
#pragma once

#include "common/cuda/runtime.hpp"

#include <functional>

namespace bh::cuda {

struct AttentionProblem {
  int samples = 0;
  int rows = 0; ///< Sequences in a sample, which share its mask.
  int heads = 0;
  int head_size = 0;
  int queries = 0;
  int keys = 0;
  float scale = 1; ///< Above 0.
  bool causal = false;
  bool backward = false;
  bh_dtype dtype = BH_F32;
  bool allow_tf32 = false;
  bool masked = false;
  bool packed = false; ///< One tensor holds q, k and v, and one their gradients.
  bool deterministic = false;

  bool operator==(const AttentionProblem&) const = default;
  constexpr std::int64_t all_heads() const { return std::int64_t{samples} * rows * heads; }
};

/// The heads of q, k, v or the like, side by side in a tensor of [sample][row][token][pitch].
struct AttentionTensor {
  void* data = nullptr;
  int pitch = 0;
  int first_channel = 0;
};

/// Results are written in the heads' channels only, and not in their tensors' padding.
struct AttentionOperands {
  AttentionTensor q, k, v, y;
  AttentionTensor dq, dk, dv, dy;
  const std::int32_t* mask = nullptr; ///< [sample][key], or null.
  float* log_sum_exp = nullptr;       ///< [sample][row][query][head].
  void* scratch = nullptr;
};

struct AttentionEngine {
  std::string name;
  bool tensor_cores = false;
  std::uint64_t scratch_bytes = 0;
  std::function<void(const AttentionOperands&, cudaStream_t)> run;
};

/// The best kernels short of wgmma, which give the same bits on every run. Throws Unsupported if
/// none fits.
AttentionEngine attention_engine(const AttentionProblem& problem);

/// To or from the order [sample][row][head][query].
void transpose_log_sum_exp(const AttentionProblem& problem, const float* from, float* to,
                           bool to_heads_first, cudaStream_t stream);

} // namespace bh::cuda
