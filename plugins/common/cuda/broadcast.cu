// Arithmetic whose second operand is broadcast. One thread owns a pack of the result. Memory-bound.
#include "common/cuda/arithmetic.hpp"
#include "common/cuda/extents.cuh"
#include "common/cuda/packs.cuh"

namespace bh::cuda {
namespace {

struct Combine : Broadcast {
  Extents extents{shape};
  Strides strides{b_shape};
  Strides addend_strides{addend_shape};

  __device__ void operator()(std::int64_t pack) const {
    const Pixel place = extents.place(static_cast<int>(pack));
    const RawPack raw_a = RawPack::load(a, pack);
    const Typed third = addend.data != nullptr ? addend : key;
    const RawPack raw_third =
        RawPack::load(third, addend.data != nullptr ? addend_strides.pack(place) : pack);
    const Floats loaded = load_floats(b.data, b.dtype, strides.pack(place));
    const Floats right = strides.column == 0 ? splat(loaded.at[0]) : loaded;
    Floats value = raw_a.floats(a.dtype);
    if (function == Function::add) {
      value = value + right * scale;
    } else if (function == Function::multiply) {
      value = value * right + raw_third.floats(third.dtype) * scale;
    } else if (function == Function::divide) {
      value = map_elements([](float p, float q) { return p / q; }, value, right);
    } else if (function == Function::where) {
      value = map_elements(
          [invert = scale != 0](float p, float q) { return (invert ? q > 0 : q <= 0) ? 0 : p; },
          value, right);
    } else {
      value = map_elements([](float p, float q, float sign) { return sign > 0 ? p : p * q; }, value,
                           right, key.data != nullptr ? raw_third.floats(key.dtype) : value);
    }
    store_results(results, pack, with_padding(value, place.column, static_cast<int>(shape.c)));
  }
};

} // namespace

void broadcast(const Broadcast& args, cudaStream_t stream) {
  launch_flat(packs_of(args.shape), stream, Combine{args});
}

} // namespace bh::cuda
