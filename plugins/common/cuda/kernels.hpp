// The kernels around the convolutions, and the types that all kernels share. Tensors are NHWC, with
// channels padded to a multiple of 8, and hold fewer than 2^31 packs of 8. Every kernel leaves
// zeros in the padding. All but those that add to channel sums give the same bits on every run.
#pragma once

#include "common/cuda/runtime.hpp"
#include "common/pool_geometry.hpp"

#include <bench_host/dropout.hpp>

#include <array>
#include <limits>
#include <utility>

namespace bh::cuda {

constexpr std::int64_t padded(std::int64_t channels) { return round_up(channels, 8); }

/// An activation seen as one row of channels per pixel.
struct Rows {
  std::int64_t count = 0;
  std::int64_t channels = 0;
  bh_dtype dtype = BH_F32;

  constexpr std::int64_t packs_per_row() const { return padded(channels) / 8; }
  constexpr std::int64_t packs() const { return count * packs_per_row(); }
};

constexpr std::int64_t packs_of(const Shape& shape) {
  return shape.n * shape.h * shape.w * (padded(shape.c) / 8);
}

/// A tensor that holds some of an activation's channels.
struct Part {
  void* data = nullptr;
  std::int64_t channels = 0;
};

/// An activation's channels, in order. Where there are several parts, each is a multiple of 8.
using Parts = std::vector<Part>;

/// An operand of a kernel that mixes types.
struct Typed {
  const void* data = nullptr;
  bh_dtype dtype = BH_F32;
};

/// Where such a kernel stores its result, and that result cast to a half type. Either may be null.
struct Results {
  void* data = nullptr;
  bh_dtype dtype = BH_F32;
  void* narrow = nullptr;
  bh_dtype narrow_dtype = BH_F16;
};

/// Where a result goes that may be a parameter's gradient.
struct Destination {
  void* data = nullptr;
  bh_dtype dtype = BH_F32;
  bool add = false;
  std::uint32_t* overflow = nullptr; ///< If not null, set when a stored value is not finite.
};

/// What kernels that sum over rows need. Launches that share one must share a stream.
struct Reducer {
  static constexpr std::int64_t max_channels = 1 << 18;
  static constexpr std::uint64_t counter_bytes = max_channels / 64 * sizeof(unsigned);

  int multiprocessors = 0;
  unsigned* counters = nullptr; ///< Zero before and after each launch.
  void* scratch = nullptr;

  std::uint64_t scratch_bytes(const Rows& rows) const;
};

/// Two sums for each channel, which a convolution leaves for the batch norm beside it. Its blocks
/// add to them atomically, spread over several copies: [copy][sum][padded channel].
inline constexpr int channel_sum_copies = 4;

constexpr std::uint64_t channel_sums_bytes(std::int64_t channels) {
  return padded(channels) * channel_sum_copies * 2 * sizeof(double);
}

struct BatchNormForward {
  Rows rows;
  const void* residual = nullptr; ///< If not null, added before the ReLU.
  void* y = nullptr;
  bool relu = false;
  std::uint8_t* mask = nullptr; ///< If not null, gets a bit for each element that the ReLU passes.
  bh_dtype parameter_dtype = BH_F32;
  const void* gamma = nullptr;
  const void* beta = nullptr;
  void* running_mean = nullptr;
  void* running_variance = nullptr;
  float* mean = nullptr; ///< Null for inference, which reads the running statistics.
  float* invstd = nullptr;
  float eps = 0;
  float momentum = 0;
  const double* sums = nullptr; ///< If not null, those of x and of its square.

  // The sums of x's first channels may come from the `totals` of an earlier batch norm instead.
  // `sums` then holds only the others.
  int known_channels = 0;
  const double* known_totals = nullptr;
  double* totals = nullptr; ///< If not null, gets both sums of each channel, side by side.
};

/// Has the backward pass recompute relu(batch_norm(x)), bit for bit.
struct BatchNormRecompute {
  void* y = nullptr; ///< Null if it is not wanted.
  const void* beta = nullptr;
};

/// The gradient that reaches the batch norm is (dy + other_dy) where `mask` is set.
struct BatchNormBackward {
  Rows rows;
  const void* dy = nullptr;
  const void* other_dy = nullptr;     ///< May be null; if not, `masked_dy` must not be.
  const std::uint8_t* mask = nullptr; ///< May be null.
  void* masked_dy = nullptr;          ///< If not null, gets that gradient.
  bh_dtype parameter_dtype = BH_F32;
  const void* gamma = nullptr;
  const float* mean = nullptr;
  const float* invstd = nullptr;
  const void* addend = nullptr; ///< If not null, added to dx.
  Destination dgamma;
  Destination dbeta;
  const double* sums = nullptr; ///< If not null, those of dy and of dy * (x - mean).
  BatchNormRecompute recompute = {};
};

/// clip(batch_norm_inference(x + bias) + addend), of which any step may be missing.
struct Affine {
  int channels = 0;                  ///< Without padding. 0 if there is nothing to do.
  bh_dtype parameter_dtype = BH_F32; ///< That, or x's type.
  const void* gamma = nullptr;       ///< Null if there is no batch norm.
  const void* beta = nullptr;
  const void* running_mean = nullptr;
  const void* running_variance = nullptr;
  float eps = 0;
  float least = -std::numeric_limits<float>::infinity();
  float most = std::numeric_limits<float>::infinity();
};

/// In these four, any result may overwrite an input of its shape.
void batch_norm(const BatchNormForward& args, const Parts& x, const Reducer& reducer,
                cudaStream_t stream);
/// The residual is the result of `other` on `args.residual`. Both have their sums, in a half type.
void batch_norm_pair(const BatchNormForward& args, const void* x, const BatchNormForward& other,
                     const Reducer& reducer, cudaStream_t stream);
void batch_norm_backward(const BatchNormBackward& args, const Parts& x, const Parts& dx,
                         const Reducer& reducer, cudaStream_t stream);
/// For two batch norms with one `dy`, and nothing else fused. Both have their sums, in a half type.
/// The operands are each one's x and dx.
void batch_norm_backward_pair(const std::array<BatchNormBackward, 2>& args,
                              const std::array<std::pair<const void*, void*>, 2>& operands,
                              const Reducer& reducer, cudaStream_t stream);
/// Adds the sums of x and of its square to `sums`, as a convolution's own epilogue would.
void add_statistics(const Rows& rows, const Parts& x, double* sums, const Reducer& reducer,
                    cudaStream_t stream);
/// Likewise batch norm's two backward sums. It writes `args.masked_dy`, which may be `args.dy`.
void add_gradient_sums(const BatchNormBackward& args, const Parts& x, double* sums,
                       const Reducer& reducer, cudaStream_t stream);
void bias_backward(const Rows& rows, const void* dy, const Destination& dbias,
                   const Reducer& reducer, cudaStream_t stream);

/// With `to.data` equal to `from.data`, only looks for overflow.
void convert(const bh_span& from, const Destination& to, cudaStream_t stream);
void fill_random(const bh_span& values, cudaStream_t stream);
void relu(const Rows& rows, const void* x, void* y, cudaStream_t stream);
void relu_backward(const Rows& rows, const void* dy, const void* y, void* dx, cudaStream_t stream);
void add(const Rows& rows, const void* a, const void* b, void* y, cudaStream_t stream);
void apply_mask(const Rows& rows, const void* dy, const std::uint8_t* mask, void* dx,
                cudaStream_t stream);
/// In place. `bias` may be null; so may `mask`, which gets a bit for each element above zero.
void add_bias(const Rows& rows, const void* bias, bool then_relu, void* y, std::uint8_t* mask,
              cudaStream_t stream);
/// In place. `bias` and `addend` may be null.
void apply_affine(const Rows& rows, const Affine& affine, const void* bias, const void* addend,
                  void* y, const Reducer& reducer, cudaStream_t stream);
void dropout(const Rows& rows, std::int64_t samples, const DropoutRule& rule,
             const bh_step_state* state, const void* x, void* y, cudaStream_t stream);

/// Copies a tensor to a form without padding or, `to_padded`, from that form, zeroing the padding.
void repitch(const Tensor& tensor, const void* from, void* to, bool to_padded, cudaStream_t stream);

/// Copies `channels` channels of each row. The copy that ends a row also zeroes its padding.
struct ChannelCopy {
  Rows from_rows;
  const void* from = nullptr;
  std::int64_t from_offset = 0;
  Rows to_rows;
  void* to = nullptr;
  std::int64_t to_offset = 0;
  std::int64_t channels = 0;
};

void copy_channels(const ChannelCopy& args, cudaStream_t stream);

/// Max pooling where `argmax` is not null, else average pooling.
struct Pooling {
  PoolGeometry geometry;
  bh_dtype dtype = BH_F32;
  const void* from = nullptr;
  void* to = nullptr;
  void* argmax = nullptr;
  const std::uint8_t* mask = nullptr; ///< If not null, that of a ReLU before it, for the gradient.
};

void pool(const Pooling& args, cudaStream_t stream);
void pool_backward(const Pooling& args, cudaStream_t stream);

} // namespace bh::cuda
