// With g the gated gradient: dbeta = sum(g), dgamma = invstd * sum(g * (x - mean)), and
// dx = a * g + b * (x - mean) + c, where a, b and c follow from those sums. Two sweeps.
// Per element: two reads each of the gradient and of x, and one write; two if g is kept.
// An addend is one more read.
#include "common/cuda/row_passes.cuh"

namespace bh::cuda {
namespace {

/// What both sweeps share. `coefficients` holds a, b and c.
struct Backward : BatchNormBackward {
  Coefficients coefficients;

  __device__ void derive(int c, float sum, float dot, bool publish) const {
    const auto count = static_cast<float>(rows.count);
    const float inverse = invstd[c];
    const float a = load_float(gamma, parameter_dtype, c) * inverse;
    coefficients.at(0, c) = a;
    coefficients.at(1, c) = -a * inverse * inverse * dot / count;
    coefficients.at(2, c) = -a * sum / count;
    if (publish) {
      deliver(dgamma, c, dot * inverse);
      deliver(dbeta, c, sum);
    }
  }
};

template <class T, class Columns> struct GradientSums : Backward {
  static constexpr int unroll = 4 / sizeof(T);

  struct Loaded {
    Pack<T> dy;
    Pack<T> other_dy;
    Pack<T> x;
    unsigned bits;
  };

  struct Constants {
    typename Columns::Strand x;
    Floats centre;
  };

  Columns x;

  __device__ Constants constants(int column) const {
    return {x.strand(column), load_pack<float>(mean, column)};
  }

  __device__ Loaded load(const Constants& k, const Spot& spot) const {
    const std::int64_t pack = spot.pack;
    return {load_pack<T>(dy, pack), other_dy != nullptr ? load_pack<T>(other_dy, pack) : Pack<T>{},
            load_from<T>(k.x, spot), mask != nullptr ? mask[pack] : 0xFFU};
  }

  __device__ void add(const Constants& k, const Loaded& in, const Spot& spot, Sums& totals) const {
    Pack<T> kept;
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      const float g =
          gate(static_cast<float>(in.dy.at[i]) + static_cast<float>(in.other_dy.at[i]), in.bits, i);
      kept.at[i] = static_cast<T>(g);
      totals.first.at[i] += g;
      totals.second.at[i] += g * (static_cast<float>(in.x.at[i]) - k.centre.at[i]);
    }
    if (gated != nullptr) {
      store_pack(gated, spot.pack, kept);
    }
  }

  __device__ void finish(int c, float sum, float dot) const { derive(c, sum, dot, true); }
};

/// Only the joined form takes an addend, which spares the common one its registers.
template <class T, class Columns> struct InputGradient : Backward {
  static constexpr bool may_add = std::is_same_v<Columns, JoinedColumns>;
  static constexpr int unroll = (may_add ? 4 : 8) / sizeof(T);

  struct Constants {
    typename Columns::Strand x;
    typename Columns::Strand dx;
    Floats centre;
    Floats a;
    Floats b;
    Floats c;
  };

  struct Loaded {
    Pack<T> g;
    Pack<T> x;
    Pack<T> addend;
    unsigned bits;
  };

  Columns x;
  Columns dx;

  __device__ Constants constants(int column) const {
    return {x.strand(column),
            dx.strand(column),
            load_pack<float>(mean, column),
            coefficients.pack(0, column),
            coefficients.pack(1, column),
            coefficients.pack(2, column)};
  }

  __device__ Loaded load(const Constants& k, const Spot& spot) const {
    const std::int64_t pack = spot.pack;
    return {load_pack<T>(gated != nullptr ? gated : dy, pack), load_from<T>(k.x, spot),
            may_add && addend != nullptr ? load_pack<T>(addend, pack) : Pack<T>{},
            gated == nullptr && mask != nullptr ? mask[pack] : 0xFFU};
  }

  __device__ void store(const Constants& k, const Loaded& in, const Spot& spot) const {
    Pack<T> result;
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      const float g = gate(static_cast<float>(in.g.at[i]), in.bits, i);
      const float centred = static_cast<float>(in.x.at[i]) - k.centre.at[i];
      const float own = k.a.at[i] * g + k.b.at[i] * centred + k.c.at[i];
      result.at[i] = static_cast<T>(may_add ? own + static_cast<float>(in.addend.at[i]) : own);
    }
    store_pack(k.dx.data, k.dx.at(spot), result);
  }
};

template <class Columns>
void launch(const BatchNormBackward& args, const Columns& x, const Columns& dx,
            const Reducer& reducer, cudaStream_t stream) {
  const Backward shared{
      args, {static_cast<float*>(reducer.scratch), static_cast<int>(padded(args.rows.channels))}};
  with_gpu_type(args.rows.dtype, [&](auto zero) {
    const InputGradient<decltype(zero), Columns> map{shared, x, dx};
    if (args.sums != nullptr) {
      launch_summed_map(map, args.rows, reducer, stream);
    } else {
      launch_sum(GradientSums<decltype(zero), Columns>{shared, x}, args.rows, reducer, stream);
      launch_map(map, args.rows, reducer, stream);
    }
  });
}

} // namespace

void batch_norm_backward(const BatchNormBackward& args, const Parts& x, const Parts& dx,
                         const Reducer& reducer, cudaStream_t stream) {
  if (x.size() == 1 && dx.size() == 1 && args.addend == nullptr) {
    launch(args, WholeColumns(x), WholeColumns(dx), reducer, stream);
  } else {
    launch(args, JoinedColumns(x), JoinedColumns(dx), reducer, stream);
  }
}

} // namespace bh::cuda
