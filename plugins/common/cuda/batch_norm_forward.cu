// y = relu((x - mean) * scale + beta + residual), in two sweeps: statistics, then the map.
// Per element: two reads of x, one of the residual, one write, and one bit of mask.
#include "common/cuda/row_passes.cuh"

namespace bh::cuda {
namespace {

/// What both sweeps share. `coefficients` holds the mean, the scale and beta.
struct Forward : BatchNormForward {
  Coefficients coefficients;

  __device__ void set_coefficients(int c, float centre, float inverse_deviation) const {
    coefficients.at(0, c) = centre;
    coefficients.at(1, c) = inverse_deviation * load_float(gamma, parameter_dtype, c);
    coefficients.at(2, c) = load_float(beta, parameter_dtype, c);
  }

  __device__ void set_statistics(int c, float centre, float spread, bool publish) const {
    const float variance = spread < 0 ? 0.0F : spread;
    const float inverse_deviation = c < rows.channels ? 1 / sqrtf(variance + eps) : 0.0F;
    set_coefficients(c, centre, inverse_deviation);
    if (publish) {
      const auto count = static_cast<float>(rows.count);
      mean[c] = centre;
      invstd[c] = inverse_deviation;
      blend(running_mean, c, centre);
      blend(running_variance, c, variance * count / (count - 1));
    }
  }

  __device__ void derive(int c, double sum, double squares, bool publish) const {
    const double share = 1 / static_cast<double>(rows.count);
    const double centre = sum * share;
    set_statistics(c, static_cast<float>(centre),
                   static_cast<float>(squares * share - centre * centre), publish);
  }

  __device__ void blend(void* running, int c, float value) const {
    const float old = load_float(running, parameter_dtype, c);
    store_float(running, parameter_dtype, c, (1 - momentum) * old + momentum * value);
  }
};

/// Sums x and its square about the first row's values, so that a large mean costs no precision.
template <class T, class Columns> struct Statistics : Forward {
  static constexpr int unroll = 8 / sizeof(T);

  struct Constants {
    typename Columns::Strand x;
    Floats origin;
  };

  Columns x;

  __device__ Constants constants(int column) const {
    const auto strand = x.strand(column);
    return {strand, convert_pack<float>(load_from<T>(strand, {0, column}))};
  }

  __device__ Pack<T> load(const Constants& k, const Spot& spot) const {
    return load_from<T>(k.x, spot);
  }

  __device__ void add(const Constants& k, const Pack<T>& loaded, const Spot&, Sums& totals) const {
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      const float offset = static_cast<float>(loaded.at[i]) - k.origin.at[i];
      totals.first.at[i] += offset;
      totals.second.at[i] += offset * offset;
    }
  }

  __device__ float origin(int c) const {
    const auto strand = x.strand(c / pack_size);
    const std::int64_t pack = strand.at({0, c / pack_size});
    return static_cast<float>(static_cast<const T*>(strand.data)[pack * pack_size + c % pack_size]);
  }

  __device__ void finish(int c, float sum, float squares) const {
    const auto count = static_cast<float>(rows.count);
    const float offset = sum / count;
    set_statistics(c, origin(c) + offset, squares / count - offset * offset, true);
  }
};

struct RunningStatistics : Forward {
  __device__ void operator()(std::int64_t c) const {
    const float variance = load_float(running_variance, parameter_dtype, c);
    set_coefficients(static_cast<int>(c), load_float(running_mean, parameter_dtype, c),
                     c < rows.channels ? 1 / sqrtf(variance + eps) : 0.0F);
  }
};

template <class T, class Columns> struct Normalise : Forward {
  static constexpr int unroll = 8 / sizeof(T);

  struct Constants {
    typename Columns::Strand x;
    Floats centre;
    Floats scale;
    Floats shift;
  };

  struct Loaded {
    Pack<T> x;
    Pack<T> residual;
  };

  Columns x;

  __device__ Constants constants(int column) const {
    return {x.strand(column), coefficients.pack(0, column), coefficients.pack(1, column),
            coefficients.pack(2, column)};
  }

  __device__ Loaded load(const Constants& k, const Spot& spot) const {
    return {load_from<T>(k.x, spot),
            residual != nullptr ? load_pack<T>(residual, spot.pack) : Pack<T>{}};
  }

  __device__ void store(const Constants& k, const Loaded& loaded, const Spot& spot) const {
    Pack<T> result;

#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      const float centred = static_cast<float>(loaded.x.at[i]) - k.centre.at[i];
      const float value =
          centred * k.scale.at[i] + k.shift.at[i] + static_cast<float>(loaded.residual.at[i]);
      result.at[i] = static_cast<T>(relu && value <= 0 ? 0.0F : value);
    }
    store_pack(y, spot.pack, result);
    if (mask != nullptr) {
      mask[spot.pack] = relu_mask(result);
    }
  }
};

template <class T, class Columns> struct NormaliseAgain : Normalise<T, Columns> {
  __device__ typename Normalise<T, Columns>::Constants constants(int column) const {
    Floats scale = load_floats(this->gamma, this->parameter_dtype, column);
    const Floats inverse_deviation = load_pack<float>(this->invstd, column);
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      scale.at[i] *= inverse_deviation.at[i];
    }
    return {this->x.strand(column), load_pack<float>(this->mean, column), scale,
            load_floats(this->beta, this->parameter_dtype, column)};
  }
};

template <class Body> void with_columns(const Parts& parts, Body body) {
  if (parts.size() == 1) {
    body(WholeColumns(parts));
  } else {
    body(JoinedColumns(parts));
  }
}

template <class Columns>
void launch(const BatchNormForward& args, const Columns& x, const Reducer& reducer,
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
  with_columns(x, [&](const auto& columns) { launch(args, columns, reducer, stream); });
}

void batch_norm_again(const BatchNormForward& args, const Parts& x, const Reducer& reducer,
                      cudaStream_t stream) {
  with_columns(x, [&](auto columns) {
    with_gpu_type(args.rows.dtype, [&](auto zero) {
      launch_map(NormaliseAgain<decltype(zero), decltype(columns)>{{{args, {}}, columns}},
                 args.rows, reducer, stream);
    });
  });
}

} // namespace bh::cuda
