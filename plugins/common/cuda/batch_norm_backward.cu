// With g the masked gradient: dbeta = sum(g), dgamma = invstd * sum(g * (x - mean)), and
// dx = a * g + b * (x - mean) + c, where a, b and c follow from those sums. Two passes.
// Per element: two reads each of the gradient and of x, and one write; two if g is kept.
// An addend is one more read. Recomputing the forward result is one more write.
#include "common/cuda/batch_norm_passes.cuh"
#include "common/cuda/packs.cuh"

namespace bh::cuda {
namespace {

using namespace batch_norm_passes;

/// Only the joined form takes an addend, which saves registers.
template <class T, class Columns, bool Recompute> struct InputGradient : Backward {
  static constexpr bool launches_dependents = false;
  static constexpr int blocks_per_sm = 2;
  static constexpr bool may_add = std::is_same_v<Columns, JoinedColumns>;
  static constexpr int unroll = (may_add ? 4 : 8) / sizeof(T);

  struct ColumnPair {
    typename Columns::Column x;
    typename Columns::Column dx;
  };

  struct Constants {
    Floats centre;
    Floats a;
    Floats b;
    Floats c;
    Floats beta;
  };

  struct Loaded {
    Pack<T> g;
    Pack<T> x;
    Pack<T> addend;
    unsigned bits;
  };

  Columns x;
  Columns dx;
  const void* gradient = masked_dy != nullptr ? masked_dy : dy;
  const std::uint8_t* bits = masked_dy != nullptr ? nullptr : mask;

  __device__ ColumnPair locate(int column) const { return {x.locate(column), dx.locate(column)}; }
  __device__ Constants constants(int column) const {
    return {load_pack<float>(mean, column), coefficients.pack(0, column),
            coefficients.pack(1, column), coefficients.pack(2, column),
            Recompute ? load_floats(recompute.beta, parameter_dtype, column) : Floats{}};
  }

  __device__ Loaded load(const ColumnPair& own, const Coord& coord) const {
    const std::int64_t pack = coord.pack;
    return {load_pack<T>(gradient, pack),
            may_add || Recompute ? load_from<T>(own.x, coord) : load_once_from<T>(own.x, coord),
            may_add && addend != nullptr ? load_pack<T>(addend, pack) : Pack<T>{},
            bits != nullptr ? bits[pack] : 0xFFU};
  }

  __device__ void store(const ColumnPair& own, const Constants& k, const Loaded& in,
                        const Coord& coord) const {
    const Floats given = convert_pack<float>(in.g);
    const Floats input = convert_pack<float>(in.x);
    Floats result;
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      const float g = masked(given.at[i], in.bits, i);
      const float centred = input.at[i] - k.centre.at[i];
      result.at[i] = fmaf(k.a.at[i], g, fmaf(k.b.at[i], centred, k.c.at[i]));
    }
    if constexpr (may_add) {
      result = result + convert_pack<float>(in.addend);
    }
    store_pack(own.dx.data, own.dx.at(coord), convert_pack<T>(result));
    if constexpr (Recompute) {
      store_pack(recompute.y, coord.pack, normalise(in.x, k.centre, k.a, k.beta, Pack<T>{}, true));
    }
  }
};

/// dx = a * g + b * x + c for each of two batch norms, from one read of g. Half inputs have too few
/// bits to need their means taken off first.
template <class T> struct InputGradientPair {
  using Fetched = std::array<ChannelSums, 2>;
  using Constants = std::array<Floats, 6>;
  static constexpr bool launches_dependents = false;
  static constexpr int blocks_per_sm = 2;
  static constexpr int unroll = 3;

  struct Loaded {
    Pack<T> g;
    Pack<T> x[2];
  };

  std::array<Backward, 2> norms;
  std::array<std::pair<const void*, void*>, 2> operands;
  Coefficients coefficients = {};

  __device__ void prefetch(int c) const {
    norms[0].prefetch(c);
    norms[1].prefetch(c);
  }

  __device__ Fetched fetch(int c) const { return {norms[0].fetch(c), norms[1].fetch(c)}; }

  __device__ void store_results(int c, const Fetched& both) const {
    norms[0].store_results(c, both[0]);
    norms[1].store_results(c, both[1]);
  }

  __device__ void set_coefficients_from(int c, const Fetched& both) const {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const auto [a, b, shift] = norms[i].coefficients_of(c, both[i]);
      coefficients.at(3 * i, c) = a;
      coefficients.at(3 * i + 1, c) = b;
      coefficients.at(3 * i + 2, c) = shift - b * norms[i].mean[c];
    }
  }

  __device__ int locate(int column) const { return column; }
  __device__ Constants constants(int column) const {
    Constants k;
#pragma unroll
    for (int i = 0; i < 6; ++i) {
      k[i] = coefficients.pack(i, column);
    }
    return k;
  }

  __device__ Loaded load(int /*column*/, const Coord& coord) const {
    return {load_pack<T>(norms[0].dy, coord.pack),
            {load_pack_once<T>(operands[0].first, coord.pack),
             load_pack_once<T>(operands[1].first, coord.pack)}};
  }

  __device__ void store(int /*column*/, const Constants& k, const Loaded& in,
                        const Coord& coord) const {
    const Floats g = convert_pack<float>(in.g);
#pragma unroll
    for (std::size_t i = 0; i < 2; ++i) {
      const Floats dx = k[3 * i] * g + (k[3 * i + 1] * convert_pack<float>(in.x[i]) + k[3 * i + 2]);
      store_pack(operands[i].second, coord.pack, convert_pack<T>(dx));
    }
  }
};

template <class T, bool Recompute, class Columns>
void launch_passes(const Backward& args, const Columns& x, const Columns& dx,
                   const Reducer& reducer, cudaStream_t stream) {
  const InputGradient<T, Columns, Recompute> map{args, x, dx};
  if (args.sums != nullptr) {
    launch_summed_map(map, args.rows, reducer, stream);
  } else {
    launch_sum(GradientSums<T, Columns>{args, x}, args.rows, reducer, stream);
    launch_map(map, args.rows, reducer, stream);
  }
}

template <class Columns>
void launch_backward(const BatchNormBackward& args, const Columns& x, const Columns& dx,
                     const Reducer& reducer, cudaStream_t stream) {
  const Backward shared{args, scratch_coefficients(args.rows, reducer)};
  with_gpu_type(args.rows.dtype, [&](auto zero) {
    using T = decltype(zero);
    (args.recompute.y != nullptr
         ? launch_passes<T, true, Columns>
         : launch_passes<T, false, Columns>)(shared, x, dx, reducer, stream);
  });
}

} // namespace

void batch_norm_backward(const BatchNormBackward& args, const Parts& x, const Parts& dx,
                         const Reducer& reducer, cudaStream_t stream) {
  if (x.size() == 1 && dx.size() == 1 && args.addend == nullptr) {
    launch_backward(args, WholeColumns(x), WholeColumns(dx), reducer, stream);
  } else {
    launch_backward(args, JoinedColumns(x), JoinedColumns(dx), reducer, stream);
  }
}

void batch_norm_backward_pair(const std::array<BatchNormBackward, 2>& args,
                              const std::array<std::pair<const void*, void*>, 2>& operands,
                              const Reducer& reducer, cudaStream_t stream) {
  const std::array norms{Backward{args[0], {}}, Backward{args[1], {}}};
  with_half_type(args[0].rows.dtype, [&](auto zero) {
    launch_summed_map(InputGradientPair<decltype(zero)>{norms, operands}, args[0].rows, reducer,
                      stream);
  });
}

void add_gradient_sums(const BatchNormBackward& args, const Parts& x, double* sums,
                       const Reducer& reducer, cudaStream_t stream) {
  with_columns(x, [&](auto columns) {
    with_half_type(args.rows.dtype, [&](auto zero) {
      launch_atomic_sum(GradientSums<decltype(zero), decltype(columns)>{{args, {}}, columns},
                        args.rows, sums, reducer, stream);
    });
  });
}

} // namespace bh::cuda
