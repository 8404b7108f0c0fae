#pragma once

#include "common/cuda/packs.cuh"

namespace bh::cuda {

/// An Affine for one column of packs, with the bias and the batch norm folded together.
template <class T> class AffineColumn {
public:
  __device__ AffineColumn(const Affine& affine, const void* bias, int column)
      : scale_(splat(1)),
        shift_(bias != nullptr ? convert_pack<float>(load_pack<T>(bias, column)) : Floats{}),
        least_(affine.least), most_(affine.most) {
    if (affine.gamma != nullptr && (sizeof(T) == 4 || affine.parameter_dtype == BH_F32)) {
      fold<float>(affine, column);
    } else if (affine.gamma != nullptr) {
      fold<T>(affine, column);
    }
  }

  __device__ const Floats& scale() const { return scale_; }
  __device__ const Floats& shift() const { return shift_; }

  /// Passes a NaN.
  __device__ Pack<T> operator()(const Floats& x, const Pack<T>& addend) const {
    const auto clip = [&](float y) { return y < least_ ? least_ : y > most_ ? most_ : y; };
    return convert_pack<T>(map_elements(clip, x * scale_ + shift_ + convert_pack<float>(addend)));
  }

private:
  template <class Parameter> __device__ void fold(const Affine& affine, int column) {
    const auto load = [&](const void* data) {
      return convert_pack<float>(load_pack<Parameter>(data, column));
    };
    const auto scale_of = [&](float gamma, float variance) {
      return gamma * rsqrtf(variance + affine.eps);
    };
    scale_ = with_padding(map_elements(scale_of, load(affine.gamma), load(affine.running_variance)),
                          column, affine.channels);
    shift_ = (shift_ - load(affine.running_mean)) * scale_ + load(affine.beta);
  }

  Floats scale_;
  Floats shift_;
  float least_;
  float most_;
};

} // namespace bh::cuda
