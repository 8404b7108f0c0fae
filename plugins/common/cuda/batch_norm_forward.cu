// y = relu((x - mean) * scale + beta + residual), in two passes: statistics, then the map. The
// first is left out where the sums are ready.
// Per element: two reads of x, one of the residual, one write, and one bit of mask.
#include "common/cuda/normalise.cuh"
#include "common/cuda/row_maps.cuh"
#include "common/cuda/row_sums.cuh"

namespace bh::cuda {
namespace {

/// What both passes share. `coefficients` holds the mean, the scale and beta.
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

  __device__ ChannelSums fetch(int c) const {
    const int pitch = static_cast<int>(padded(rows.channels)) - known_channels;
    return c < known_channels ? reinterpret_cast<const ChannelSums*>(known_totals)[c]
                              : ChannelSums::gather(sums, pitch, c - known_channels);
  }

  __device__ void set_coefficients_from(int c, const ChannelSums& own) const {
    const Moments found = moments_of_sums(c, own);
    set_coefficients(c, found.centre, found.inverse_deviation);
  }

  __device__ void store_results(int c, const ChannelSums& own) const {
    save(c, moments_of_sums(c, own));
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
    return convert_pack<float>(load_from<T>(x.locate(column), {0, column}));
  }

  __device__ Pack<T> load(const Column& column_ref, const Coord& coord) const {
    return load_from<T>(column_ref, coord);
  }

  __device__ void add(const Floats& origins, const Pack<T>& loaded, const Coord&, Sums& own) const {
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      const float offset = static_cast<float>(loaded.at[i]) - origins.at[i];
      own.first.at[i] += offset;
      own.second.at[i] += offset * offset;
    }
  }

  __device__ float origin(int c) const {
    const auto column_ref = x.locate(c / pack_size);
    const std::int64_t pack = column_ref.at({0, c / pack_size});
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

/// The same about zero.
template <class T, class Columns> struct PlainStatistics : Statistics<T, Columns> {
  __device__ Floats constants(int) const { return {}; }
};

struct RunningStatistics : Forward {
  __device__ void operator()(std::int64_t c) const {
    const float variance = load_float(running_variance, parameter_dtype, c);
    set_coefficients(static_cast<int>(c), load_float(running_mean, parameter_dtype, c),
                     c < rows.channels ? 1 / sqrtf(variance + eps) : 0.0F);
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

/// y = relu(x * scale + residual * other scale + shift). Half inputs have too few bits to need
/// their means taken off first.
template <class T> struct NormalisePair : Normalise<T, WholeColumns> {
  using Single = Normalise<T, WholeColumns>;
  using Fetched = std::pair<ChannelSums, ChannelSums>;
  static constexpr int blocks_per_sm = 2;

  Forward other;

  __device__ void prefetch(int c) const {
    Single::prefetch(c);
    other.prefetch(c);
  }

  __device__ Fetched fetch(int c) const { return {Single::fetch(c), other.fetch(c)}; }

  __device__ void store_results(int c, const Fetched& both) const {
    Single::store_results(c, both.first);
    other.store_results(c, both.second);
  }

  __device__ void set_coefficients_from(int c, const Fetched& both) const {
    float shift = 0;
    const auto scale_of = [&](const Forward& norm, const ChannelSums& own) {
      const Forward::Moments found = norm.moments_of_sums(c, own);
      const float scale = found.inverse_deviation * load_float(norm.gamma, norm.parameter_dtype, c);
      shift += load_float(norm.beta, norm.parameter_dtype, c) - found.centre * scale;
      return scale;
    };
    this->coefficients.at(0, c) = scale_of(other, both.second);
    this->coefficients.at(1, c) = scale_of(*this, both.first);
    this->coefficients.at(2, c) = shift;
  }

  __device__ void store(const typename Single::Column&, const typename Single::Constants& k,
                        const typename Single::Loaded& in, const Coord& coord) const {
    const Floats& other_scale = k.centre;
    Floats shift;
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      shift.at[i] = fmaf(static_cast<float>(in.residual.at[i]), other_scale.at[i], k.shift.at[i]);
    }
    this->put(normalise<T>(in.x, {}, k.scale, shift, {}, this->relu), coord);
  }
};

template <class Columns>
void launch_passes(const BatchNormForward& args, const Columns& x, const Reducer& reducer,
                   cudaStream_t stream) {
  const Forward shared{
      args, {static_cast<float*>(reducer.scratch), static_cast<int>(padded(args.rows.channels))}};
  with_gpu_type(args.rows.dtype, [&](auto zero) {
    using T = decltype(zero);
    if (args.sums != nullptr) {
      launch_summed_map(Normalise<T, Columns>{shared, x}, args.rows, reducer, stream);
      return;
    }
    if (args.mean != nullptr) {
      launch_sum(Statistics<T, Columns>{shared, x}, args.rows, reducer, stream);
    } else {
      launch_flat(shared.coefficients.pitch, stream, RunningStatistics{shared});
    }
    launch_map(Normalise<T, Columns>{shared, x}, args.rows, reducer, stream);
  });
}

} // namespace

void batch_norm(const BatchNormForward& args, const Parts& x, const Reducer& reducer,
                cudaStream_t stream) {
  with_columns(x, [&](const auto& columns) { launch_passes(args, columns, reducer, stream); });
}

void batch_norm_pair(const BatchNormForward& args, const void* x, const BatchNormForward& other,
                     const Reducer& reducer, cudaStream_t stream) {
  const WholeColumns columns({{const_cast<void*>(x), args.rows.channels}});
  with_half_type(args.rows.dtype, [&](auto zero) {
    launch_summed_map(NormalisePair<decltype(zero)>{{{args, {}}, columns}, {other, {}}}, args.rows,
                      reducer, stream);
  });
}

void add_statistics(const Rows& rows, const Parts& x, double* sums, const Reducer& reducer,
                    cudaStream_t stream) {
  with_columns(x, [&](auto columns) {
    with_half_type(rows.dtype, [&](auto zero) {
      launch_atomic_sum(PlainStatistics<decltype(zero), decltype(columns)>{{{{rows}, {}}, columns}},
                        rows, sums, reducer, stream);
    });
  });
}

} // namespace bh::cuda
