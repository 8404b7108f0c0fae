// The element-wise functions other than ReLU. One thread owns a pack. Each function has a kernel of
// its own, so that none pays for the branches or the registers of another, and the common ones are
// memory-bound.
#include "common/cuda/arithmetic.hpp"
#include "common/cuda/gates.cuh"
#include "common/divisor.hpp"

#include <utility>

namespace bh::cuda {
namespace {

struct Operands {
  Activation function;
  bh_dtype dtype;
  int channels;
  Divisor packs_per_row;
  const void* dy;
  const void* x;
  void* result;
};

template <Activation::Function Function> struct Activate : Operands {
  __device__ void operator()(std::int64_t pack) const {
    const Activation known = function.as(Function);
    const RawPack gradient = dy != nullptr ? RawPack::load(dy, dtype, pack) : RawPack{};
    Floats value = load_floats(x, dtype, pack);
    constexpr bool has_gate =
        Function == Activation::Function::gelu || Function == Activation::Function::silu;
    if (has_gate && dtype != BH_F32) {
      value = dy != nullptr ? gradient.floats(dtype) * gated_slope(function.gating(), value)
                            : gated(function.gating(), value);
    } else if (dy != nullptr) {
      value = map_elements([&](float g, float at) { return known.gradient(g, at); },
                           gradient.floats(dtype), value);
    } else {
      value = map_elements([&](float at) { return known.value(at); }, value);
    }
    const int column = packs_per_row.divide(static_cast<int>(pack)).rest;
    store_floats(result, dtype, pack, with_padding(value, column, channels));
  }
};

template <int Number>
void launch_function(const Operands& operands, std::int64_t packs, cudaStream_t stream) {
  launch_flat(packs, stream, Activate<static_cast<Activation::Function>(Number)>{operands});
}

template <int... Numbers> constexpr auto launchers(std::integer_sequence<int, Numbers...>) {
  return std::array{&launch_function<Numbers>...};
}

} // namespace

void activation(const Rows& rows, const Activation& function, const void* dy, const void* x,
                void* result, cudaStream_t stream) {
  constexpr int count = static_cast<int>(Activation::Function::tanh) + 1;
  static constexpr auto by_function = launchers(std::make_integer_sequence<int, count>());
  by_function.at(static_cast<std::size_t>(function.function()))(
      {function, rows.dtype, static_cast<int>(rows.channels),
       Divisor(static_cast<int>(rows.packs_per_row())), dy, x, result},
      rows.packs(), stream);
}

} // namespace bh::cuda
