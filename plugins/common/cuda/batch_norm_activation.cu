// Batch norm with an activation other than ReLU, whose input is never stored. A clip leaves a mask,
// as a ReLU does, and its backward pass is a ReLU's. For GELU and SiLU, both backward passes
// recompute that input from x. Per element: two reads each of dy and x, and one write; two where
// the forward result is recomputed. Memory-bound.
#include "common/cuda/arithmetic.hpp"
#include "common/cuda/batch_norm_passes.cuh"
#include "common/cuda/gates.cuh"

namespace bh::cuda {
namespace {

using namespace batch_norm_passes;
using Function = Activation::Function;

/// Calls `body` with the function as a constant, so that a pack takes one branch. It is one of
/// these.
template <Function First, Function... Rest, class Body>
__device__ Floats with_function(const Activation& given, Body body) {
  if constexpr (sizeof...(Rest) > 0) {
    if (given.function() != First) {
      return with_function<Rest...>(given, body);
    }
  }
  return body(given.as(First));
}

/// The forward pass and its recomputation both call this, and so give the same bits.
template <class T> __device__ Floats smooth_value(const Activation& function, const Floats& input) {
  if constexpr (sizeof(T) == 4) {
    return with_function<Function::silu, Function::gelu>(function, [&](const Activation& known) {
      return map_elements([&](float at) { return known.value(at); }, input);
    });
  } else {
    return gated(function.gating(), input);
  }
}

template <class T> struct Activate : Normalise<T, WholeColumns> {
  using Plain = Normalise<T, WholeColumns>;
  static constexpr int blocks_per_sm = 2;

  Activation function;

  __device__ void store(const typename Plain::Column&, const typename Plain::Constants& k,
                        const typename Plain::Loaded& in, const Coord& coord) const {
    const Floats input =
        convert_pack<float>(normalise(in.x, k.centre, k.scale, k.shift, in.residual, false));
    const auto values = [&](const Activation& known) {
      return map_elements([&](float at) { return known.value(at); }, input);
    };
    const Floats result =
        function.gating() != Gating::none
            ? smooth_value<T>(function, input)
            : with_function<Function::clip, Function::hard_swish, Function::leaky_relu>(function,
                                                                                        values);
    store_pack(this->y, coord.pack, convert_pack<T>(result));
    if (this->mask != nullptr) {
      unsigned bits = 0;
#pragma unroll
      for (int i = 0; i < pack_size; ++i) {
        bits |= function.is_clipped(input.at[i]) ? 0U : 1U << i;
      }
      this->mask[coord.pack] = static_cast<std::uint8_t>(bits);
    }
  }
};

/// What both backward passes read, and how they get the gradient of the activation's input.
template <class T> struct ThroughActivation : Backward {
  struct Constants {
    Floats centre;
    Floats scale;
    Floats shift;
  };

  struct Loaded {
    Pack<T> dy;
    Pack<T> x;
  };

  Activation function;
  const void* x;

  __device__ int locate(int) const { return 0; }

  __device__ Constants constants(int column) const {
    return {load_pack<float>(mean, column),
            load_pack<float>(invstd, column) * load_floats(gamma, parameter_dtype, column),
            load_floats(recompute.beta, parameter_dtype, column)};
  }

  __device__ Loaded load(int, const Coord& coord) const {
    return {load_pack<T>(dy, coord.pack), load_pack<T>(x, coord.pack)};
  }

  __device__ static Floats input_of(const Constants& k, const Loaded& in) {
    return convert_pack<float>(normalise<T>(in.x, k.centre, k.scale, k.shift, {}, false));
  }

  __device__ Floats gradient(const Constants& k, const Loaded& in) const {
    const Floats input = input_of(k, in);
    if constexpr (sizeof(T) == 4) {
      return with_function<Function::silu, Function::gelu>(function, [&](const Activation& known) {
        return map_elements([&](float g, float at) { return known.gradient(g, at); }, in.dy, input);
      });
    } else {
      return convert_pack<float>(in.dy) * gated_slope(function.gating(), input);
    }
  }
};

template <class T> struct ActivationGradientSums : ThroughActivation<T> {
  using Base = ThroughActivation<T>;
  static constexpr int unroll = 8 / sizeof(T);

  __device__ void add(const typename Base::Constants& k, const typename Base::Loaded& in,
                      const Coord&, Sums& totals) const {
    const Floats g = this->gradient(k, in);
    totals.first = totals.first + g;
    totals.second = totals.second + g * (convert_pack<float>(in.x) - k.centre);
  }
};

template <class T> struct InputGradient : ThroughActivation<T> {
  using Base = ThroughActivation<T>;
  static constexpr bool launches_dependents = false;
  static constexpr int unroll = 8 / sizeof(T);

  struct Constants : Base::Constants {
    Floats b;
    Floats c;
  };

  void* dx;

  __device__ Constants constants(int column) const {
    return {Base::constants(column), this->coefficients.pack(1, column),
            this->coefficients.pack(2, column)};
  }

  __device__ void store(int, const Constants& k, const typename Base::Loaded& in,
                        const Coord& coord) const {
    const Floats centred = convert_pack<float>(in.x) - k.centre;
    store_pack(dx, coord.pack,
               convert_pack<T>(k.scale * this->gradient(k, in) + (k.b * centred + k.c)));
    if (this->recompute.y != nullptr) {
      store_pack(this->recompute.y, coord.pack,
                 convert_pack<T>(smooth_value<T>(this->function, Base::input_of(k, in))));
    }
  }
};

} // namespace

void batch_norm_activation(const BatchNormForward& args, const Activation& function, const void* x,
                           const Reducer& reducer, cudaStream_t stream) {
  const Forward shared{args, scratch_coefficients(args.rows, reducer)};
  const WholeColumns columns({{const_cast<void*>(x), args.rows.channels}});
  with_gpu_type(args.rows.dtype, [&](auto zero) {
    using T = decltype(zero);
    launch_forward<T>(Activate<T>{{shared, columns}, function}, reducer, stream);
  });
}

void activation_batch_norm_backward(const BatchNormBackward& args, const Activation& function,
                                    const void* x, void* dx, const Reducer& reducer,
                                    cudaStream_t stream) {
  with_gpu_type(args.rows.dtype, [&](auto zero) {
    using T = decltype(zero);
    const ThroughActivation<T> shared{
        {args, scratch_coefficients(args.rows, reducer)}, function, x};
    launch_sum(ActivationGradientSums<T>{shared}, args.rows, reducer, stream);
    launch_map(InputGradient<T>{shared, dx}, args.rows, reducer, stream);
  });
}

} // namespace bh::cuda
