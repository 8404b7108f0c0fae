// A per-channel bias: y += bias[c], alone or in an Affine, and dbias[c] = the sum of dy over rows.
// Memory-bound.
#include "common/cuda/affine.cuh"
#include "common/cuda/row_maps.cuh"
#include "common/cuda/row_sums.cuh"

namespace bh::cuda {
namespace {

template <class T> struct AddBias {
  const void* bias;
  bool relu;
  void* y;
  std::uint8_t* mask;
  std::int64_t packs_per_row;

  __device__ void operator()(std::int64_t pack) const {
    const Floats shift =
        bias != nullptr ? convert_pack<float>(load_pack<T>(bias, pack % packs_per_row)) : Floats{};
    Floats value = convert_pack<float>(load_pack<T>(y, pack));
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      value.at[i] += shift.at[i];
      value.at[i] = relu && value.at[i] <= 0 ? 0.0F : value.at[i];
    }
    const Pack<T> result = convert_pack<T>(value);
    store_pack(y, pack, result);
    if (mask != nullptr) {
      mask[pack] = relu_mask(result);
    }
  }
};

template <class T> struct ApplyAffine {
  static constexpr bool launches_dependents = true;
  static constexpr int unroll = 8 / sizeof(T);

  struct Loaded {
    Pack<T> y;
    Pack<T> addend;
  };

  Affine affine;
  const void* bias;
  const void* addend;
  void* y;

  __device__ int locate(int) const { return 0; }
  __device__ AffineColumn<T> constants(int column) const { return {affine, bias, column}; }

  __device__ Loaded load(int, const Coord& coord) const {
    return {load_pack<T>(y, coord.pack),
            addend != nullptr ? load_pack<T>(addend, coord.pack) : Pack<T>{}};
  }

  __device__ void store(int, const AffineColumn<T>& map, const Loaded& in,
                        const Coord& coord) const {
    store_pack(y, coord.pack, map(convert_pack<float>(in.y), in.addend));
  }
};

template <class T> struct BiasGradient {
  static constexpr int unroll = 16 / sizeof(T);

  const void* dy;
  Destination dbias;

  __device__ int locate(int) const { return 0; }
  __device__ int constants(int) const { return 0; }
  __device__ Pack<T> load(int, const Coord& coord) const { return load_pack<T>(dy, coord.pack); }

  __device__ void add(int, const Pack<T>& loaded, const Coord&, Sums& sums) const {
    sums.first = sums.first + convert_pack<float>(loaded);
  }

  __device__ void finish(int c, float sum, float) const { store_gradient(dbias, c, sum); }
};

} // namespace

void add_bias(const Rows& rows, const void* bias, bool then_relu, void* y, std::uint8_t* mask,
              cudaStream_t stream) {
  with_gpu_type(rows.dtype, [&](auto zero) {
    launch_flat(rows.packs(), stream,
                AddBias<decltype(zero)>{bias, then_relu, y, mask, rows.packs_per_row()});
  });
}

void apply_affine(const Rows& rows, const Affine& affine, const void* bias, const void* addend,
                  void* y, const Reducer& reducer, cudaStream_t stream) {
  with_gpu_type(rows.dtype, [&](auto zero) {
    launch_map(ApplyAffine<decltype(zero)>{affine, bias, addend, y}, rows, reducer, stream);
  });
}

void bias_backward(const Rows& rows, const void* dy, const Destination& dbias,
                   const Reducer& reducer, cudaStream_t stream) {
  with_gpu_type(rows.dtype, [&](auto zero) {
    launch_sum(BiasGradient<decltype(zero)>{dy, dbias}, rows, reducer, stream);
  });
}

std::uint64_t Reducer::scratch_bytes(const Rows& rows) const {
  const RowTiling tiling = sum_tiling(rows, *this);
  return (coefficient_arrays * padded(rows.channels) +
          std::uint64_t{tiling.grid.x} * tiling.grid.y * 2 * tiling.lanes * pack_size) *
         sizeof(float);
}

} // namespace bh::cuda
