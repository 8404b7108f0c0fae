// The parts of batch norm's passes that its kernels share, whatever is fused with them.
#pragma once

#include "common/cuda/row_maps.cuh"
#include "common/cuda/row_sums.cuh"

namespace bh::cuda::batch_norm_passes {

inline Coefficients scratch_coefficients(const Rows& rows, const Reducer& reducer) {
  return {static_cast<float*>(reducer.scratch), static_cast<int>(padded(rows.channels))};
}

/// Batch norm's result for one pack. The forward pass and its recomputation both call this, and
/// so give the same bits.
template <class T>
__device__ Pack<T> normalise(const Pack<T>& x, const Floats& centre, const Floats& scale,
                             const Floats& shift, const Pack<T>& residual, bool relu) {
  const Floats input = convert_pack<float>(x);
  const Floats addend = convert_pack<float>(residual);
  Floats result;
#pragma unroll
  for (int i = 0; i < pack_size; ++i) {
    const float value = fmaf(input.at[i] - centre.at[i], scale.at[i], shift.at[i]) + addend.at[i];
    result.at[i] = relu && value <= 0 ? 0.0F : value;
  }
  return convert_pack<T>(result);
}

/// What both forward passes share. `coefficients` holds the mean, the scale and beta.
struct Forward : BatchNormForward {
  static constexpr bool launches_dependents = true;

  Coefficients coefficients;
  double share = 1 / static_cast<double>(rows.count);

  __device__ void set_coefficients(int c, float centre, float inverse_deviation) const {
    coefficients.at(0, c) = centre;
    coefficients.at(1, c) = inverse_deviation * load_float(gamma, parameter_dtype, c);
    coefficients.at(2, c) = load_float(beta, parameter_dtype, c);
  }

  struct Moments {
    float centre;
    float variance;
    float inverse_deviation;
  };

  __device__ Moments moments(int c, float centre, float spread) const {
    const float variance = spread < 0 ? 0.0F : spread;
    return {centre, variance, c < rows.channels ? 1 / sqrtf(variance + eps) : 0.0F};
  }

  __device__ Moments moments_of_sums(int c, const ChannelSums& own) const {
    const double centre = own.first * share;
    return moments(c, static_cast<float>(centre),
                   static_cast<float>(own.second * share - centre * centre));
  }

  __device__ void save(int c, const Moments& found) const {
    const auto count = static_cast<float>(rows.count);
    const float old_mean = load_float(running_mean, parameter_dtype, c);
    const float old_variance = load_float(running_variance, parameter_dtype, c);
    mean[c] = found.centre;
    invstd[c] = found.inverse_deviation;
    store_float(running_mean, parameter_dtype, c, blend(old_mean, found.centre));
    store_float(running_variance, parameter_dtype, c,
                blend(old_variance, found.variance * count / (count - 1)));
  }

  /// In inference, the running mean and variance stand in for the sums.
  __device__ ChannelSums fetch(int c) const {
    if (mean == nullptr) {
      return {load_float(running_mean, parameter_dtype, c),
              load_float(running_variance, parameter_dtype, c)};
    }
    const int pitch = static_cast<int>(padded(rows.channels)) - known_channels;
    return c < known_channels ? reinterpret_cast<const ChannelSums*>(known_totals)[c]
                              : ChannelSums::gather(sums, pitch, c - known_channels);
  }

  __device__ void set_coefficients_from(int c, const ChannelSums& own) const {
    const Moments found =
        mean != nullptr ? moments_of_sums(c, own)
                        : moments(c, static_cast<float>(own.first), static_cast<float>(own.second));
    set_coefficients(c, found.centre, found.inverse_deviation);
  }

  __device__ void store_results(int c, const ChannelSums& own) const {
    if (mean != nullptr) {
      save(c, moments_of_sums(c, own));
    }
    if (totals != nullptr) {
      reinterpret_cast<ChannelSums*>(totals)[c] = own;
    }
  }

  __device__ void prefetch(int c) const {
    prefetch_element(gamma, parameter_dtype, c);
    prefetch_element(beta, parameter_dtype, c);
  }

  __device__ float blend(float old, float value) const {
    return (1 - momentum) * old + momentum * value;
  }
};

/// Sums x and its square about the first row's values, so that a large mean costs no precision.
template <class T, class Columns> struct Statistics : Forward {
  static constexpr int unroll = 16 / sizeof(T);

  using Column = typename Columns::Column;

  Columns x;

  __device__ Column locate(int column) const { return x.locate(column); }
  __device__ Floats constants(int column) const {
    return convert_pack<float>(load_from<T>(x.locate(column), {0, static_cast<unsigned>(column)}));
  }

  __device__ Pack<T> load(const Column& column_ref, const Coord& coord) const {
    return load_from<T>(column_ref, coord);
  }

  __device__ void add(const Floats& origins, const Pack<T>& loaded, const Coord&, Sums& own) const {
    const Floats values = convert_pack<float>(loaded);
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      const float offset = values.at[i] - origins.at[i];
      own.first.at[i] += offset;
      own.second.at[i] += offset * offset;
    }
  }

  __device__ float origin(int c) const {
    const auto column_ref = x.locate(c / pack_size);
    const std::int64_t pack = column_ref.at({0, static_cast<unsigned>(c) / pack_size});
    return static_cast<float>(
        static_cast<const T*>(column_ref.data)[pack * pack_size + c % pack_size]);
  }

  __device__ void finish(int c, float sum, float squares) const {
    const auto count = static_cast<float>(rows.count);
    const float offset = sum / count;
    const Moments found = moments(c, origin(c) + offset, squares / count - offset * offset);
    set_coefficients(c, found.centre, found.inverse_deviation);
    save(c, found);
  }
};

template <class T, class Columns> struct Normalise : Forward {
  static constexpr int blocks_per_sm = std::is_same_v<Columns, WholeColumns> ? 3 : 2;
  static constexpr int unroll = 8 / sizeof(T);

  using Column = typename Columns::Column;

  struct Constants {
    Floats centre;
    Floats scale;
    Floats shift;
  };

  struct Loaded {
    Pack<T> x;
    Pack<T> residual;
  };

  Columns x;

  __device__ Column locate(int column) const { return x.locate(column); }
  __device__ Constants constants(int column) const {
    return {coefficients.pack(0, column), coefficients.pack(1, column),
            coefficients.pack(2, column)};
  }

  /// The next layer of a dense block reads joined parts again.
  __device__ Loaded load(const Column& column_ref, const Coord& coord) const {
    return {std::is_same_v<Columns, WholeColumns> ? load_once_from<T>(column_ref, coord)
                                                  : load_from<T>(column_ref, coord),
            residual != nullptr ? load_pack_once<T>(residual, coord.pack) : Pack<T>{}};
  }

  __device__ void store(const Column&, const Constants& k, const Loaded& in,
                        const Coord& coord) const {
    put(normalise(in.x, k.centre, k.scale, k.shift, in.residual, relu), coord);
  }

  __device__ void put(const Pack<T>& result, const Coord& coord) const {
    store_pack(y, coord.pack, result);
    if (mask != nullptr) {
      mask[coord.pack] = relu_mask(result);
    }
  }
};

/// Runs `map`, which is a Normalise, after a pass for the statistics unless those are ready.
template <class T, class Map>
void launch_forward(const Map& map, const Reducer& reducer, cudaStream_t stream) {
  if (map.sums != nullptr || map.mean == nullptr) {
    launch_summed_map(map, map.rows, reducer, stream);
  } else {
    launch_sum(Statistics<T, decltype(map.x)>{map, map.x}, map.rows, reducer, stream);
    launch_map(map, map.rows, reducer, stream);
  }
}

/// What both backward passes share. `coefficients` holds a, b and c of
/// dx = a * g + b * (x - mean) + c, where g is the gradient that reaches the batch norm.
struct Backward : BatchNormBackward {
  Coefficients coefficients;

  __device__ ChannelSums fetch(int c) const {
    return ChannelSums::gather(sums, static_cast<int>(padded(rows.channels)), c);
  }

  __device__ float3 coefficients_of(int c, const ChannelSums& own) const {
    const auto sum = static_cast<float>(own.first);
    const auto dot = static_cast<float>(own.second);
    const auto count = static_cast<float>(rows.count);
    const float inverse = invstd[c];
    const float a = load_float(gamma, parameter_dtype, c) * inverse;
    return {a, -a * inverse * inverse * dot / count, -a * sum / count};
  }

  __device__ void set_coefficients_from(int c, const ChannelSums& own) const {
    const float3 found = coefficients_of(c, own);
    coefficients.at(0, c) = found.x;
    coefficients.at(1, c) = found.y;
    coefficients.at(2, c) = found.z;
  }

  __device__ void store_results(int c, const ChannelSums& own) const {
    store_gradient(dgamma, c, static_cast<float>(own.second) * invstd[c]);
    store_gradient(dbeta, c, static_cast<float>(own.first));
  }

  __device__ void finish(int c, float sum, float dot) const {
    set_coefficients_from(c, {sum, dot});
    store_results(c, {sum, dot});
  }

  __device__ void prefetch(int c) const {
    prefetch_element(gamma, parameter_dtype, c);
    prefetch_to_l2(invstd + c);
    if (recompute.y != nullptr) {
      prefetch_element(recompute.beta, parameter_dtype, c);
    }
  }
};

template <class T, class Columns> struct GradientSums : Backward {
  static constexpr int unroll = 8 / sizeof(T);

  struct Loaded {
    Pack<T> dy;
    Pack<T> other_dy;
    Pack<T> x;
    unsigned bits;
  };

  using Column = typename Columns::Column;

  Columns x;

  __device__ Column locate(int column) const { return x.locate(column); }
  __device__ Floats constants(int column) const { return load_pack<float>(mean, column); }

  __device__ Loaded load(const Column& column_ref, const Coord& coord) const {
    const std::int64_t pack = coord.pack;
    return {load_pack<T>(dy, pack), other_dy != nullptr ? load_pack<T>(other_dy, pack) : Pack<T>{},
            load_from<T>(column_ref, coord), mask != nullptr ? mask[pack] : 0xFFU};
  }

  __device__ void add(const Floats& centre, const Loaded& in, const Coord& coord,
                      Sums& totals) const {
    const Floats both = convert_pack<float>(in.dy) + convert_pack<float>(in.other_dy);
    const Floats input = convert_pack<float>(in.x);
    Floats kept;
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      const float g = masked(both.at[i], in.bits, i);
      kept.at[i] = g;
      totals.first.at[i] += g;
      totals.second.at[i] += g * (input.at[i] - centre.at[i]);
    }
    if (masked_dy != nullptr) {
      store_pack(masked_dy, coord.pack, convert_pack<T>(kept));
    }
  }
};

} // namespace bh::cuda::batch_norm_passes
