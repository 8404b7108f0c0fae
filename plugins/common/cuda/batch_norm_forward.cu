// y = relu((x - mean) * scale + beta + residual), in two passes: statistics, then the map. The
// first is left out where the sums are ready, and in inference.
// Per element: two reads of x, one of the residual, one write, and one bit of mask.
#include "common/cuda/batch_norm_passes.cuh"

namespace bh::cuda {
namespace {

using namespace batch_norm_passes;

/// The same about zero.
template <class T, class Columns> struct PlainStatistics : Statistics<T, Columns> {
  __device__ Floats constants(int) const { return {}; }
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
    const Floats residual = convert_pack<float>(in.residual);
    Floats shift;
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      shift.at[i] = fmaf(residual.at[i], other_scale.at[i], k.shift.at[i]);
    }
    this->put(normalise<T>(in.x, {}, k.scale, shift, {}, this->relu), coord);
  }
};

template <class Columns>
void launch_passes(const BatchNormForward& args, const Columns& x, const Reducer& reducer,
                   cudaStream_t stream) {
  const Forward shared{args, scratch_coefficients(args.rows, reducer)};
  with_gpu_type(args.rows.dtype, [&](auto zero) {
    using T = decltype(zero);
    launch_forward<T>(Normalise<T, Columns>{shared, x}, reducer, stream);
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
