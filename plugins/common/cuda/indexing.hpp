// Kernels that look up, reorder, cut, pad or resample. Tensors are as in kernels.hpp.
#pragma once

#include "common/cuda/kernels.hpp"

#include <array>

namespace bh::cuda {

/// A token that is no row of the table reads zeros, and adds to no gradient.
struct Embedding {
  Rows rows; ///< Of the result, or of its gradient: one for each token.
  std::int64_t table_rows = 0;
  const std::int32_t* tokens = nullptr;
};

void embedding(const Embedding& args, const void* table, bh_dtype table_dtype, void* y,
               cudaStream_t stream);
/// `addend` may be null.
void embedding_backward(const Embedding& args, const void* dy, const Typed& addend,
                        const Destination& dtable, void* scratch, cudaStream_t stream);
std::uint64_t embedding_scratch_bytes(const Embedding& args);

/// From one activation to another.
struct Move {
  Shape from_shape;
  Shape to_shape;
  bh_dtype dtype = BH_F32;
  const void* from = nullptr;
  void* to = nullptr;
};

inline constexpr int max_permuted_axes = 8;

/// Views each sample, by the order C, H, W, as `shape`, and transposes that by `order`. A sample
/// has fewer than 2^31 elements.
void permute(const Move& move, const std::vector<int>& shape, const std::vector<int>& order,
             cudaStream_t stream);

/// For the channels, the height and the width.
using PerAxis = std::array<int, 3>;

// These two are in the order of the ops' choices.
enum class PadMode : std::uint8_t { constant, reflect, edge, wrap };
enum class Coordinates : std::uint8_t { asymmetric, half_pixel, align_corners };

// With `backward`, each of the next three moves dy to dx.

struct Slice {
  PerAxis start;
  PerAxis step;
  bool backward;
};

struct Padding {
  PerAxis before;
  PadMode mode;
  float value;
  bool backward;
};

struct Resize {
  bool bilinear;
  Coordinates coordinates;
  bool backward;
};

void strided_slice(const Move& move, const Slice& slice, cudaStream_t stream);
void pad(const Move& move, const Padding& padding, cudaStream_t stream);
void resize(const Move& move, const Resize& rule, cudaStream_t stream);

} // namespace bh::cuda
