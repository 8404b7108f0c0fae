// Group norm. A group's channels need not fill packs, so both directions first make two sums for
// each channel of each sample. A warp for each group turns those into coefficients, and one more
// pass applies them. Memory-bound: x and dy are read twice.
#include "common/cuda/axis_sums.cuh"
#include "common/cuda/norms.hpp"
#include "common/cuda/row_sums.cuh"

namespace bh::cuda {
namespace {

constexpr int rows_per_thread = 4;

/// result = of_x * (x - centre) + of_dy * dy + offset, each [sample][padded channel].
enum Coefficient : std::uint8_t { centre, of_x, of_dy, offset, coefficient_count };

/// The floats that the totals and the coefficients take for each channel of each sample.
constexpr int floats_per_channel = 2 + coefficient_count;

struct Groups : Norm {
  float* totals; ///< [sample][pack][sum][channel in the pack]. The coefficients follow.
  int channels = static_cast<int>(shape.c);
  int pitch = static_cast<int>(padded(shape.c));
  int group_size = channels / groups;
  int area = static_cast<int>(shape.h * shape.w);

  __device__ float total(std::int64_t n, int channel, int sum) const {
    const int within = (channel / pack_size * 2 + sum) * pack_size + channel % pack_size;
    return totals[n * pitch * 2 + within];
  }
  __device__ float& coefficient(Coefficient which, std::int64_t n, int channel) const {
    return totals[((2 + which) * shape.n + n) * pitch + channel];
  }
  __device__ float parameter(const void* data, int channel, float absent) const {
    return data != nullptr ? load_float(data, parameter_dtype, channel) : absent;
  }
  __device__ std::int64_t group_of(std::int64_t n, int channel) const {
    return n * groups + channel / group_size;
  }

  /// Shares a group's channels among the warp.
  template <class Use> __device__ void each_channel(std::int64_t group, Use use) const {
    const int first = static_cast<int>(group % groups) * group_size;
    for (int i = static_cast<int>(threadIdx.x % 32); i < group_size; i += 32) {
      use(first + i);
    }
  }

  template <class Term> __device__ float group_mean(std::int64_t group, Term term) const {
    float sum = 0;
    each_channel(group, [&](int channel) { sum += term(channel); });
    return warp_sum(sum) / static_cast<float>(group_size);
  }
};

/// With d = x - shift, the sums of d and d * d, or backward of dy and dy * d. Forward, the shift is
/// the channel's first pixel, which keeps a large mean out of the squares. Backward it is the mean.
struct Moments : TwoOperands {
  static constexpr int sums = 2;

  Groups norm;

  __device__ Floats constants(const Pixel& place, int first) const {
    if (b == nullptr) {
      return load_floats(a, dtype, first);
    }
    Floats shift;
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      const int channel = min(place.column * pack_size + i, norm.channels - 1);
      shift.at[i] = norm.mean[norm.group_of(place.image, channel)];
    }
    return shift;
  }

  __device__ void add(const Floats& shift, const Loaded& in, Floats (&total)[2]) const {
    const Floats deviation = in.a.floats(dtype) - shift;
    const Floats weight = b != nullptr ? in.b.floats(dtype) : deviation;
    total[0] = total[0] + weight;
    total[1] = total[1] + weight * deviation;
  }
};

// In the next three, the 32 indices of a group or a channel run as one warp.

struct Statistics : Groups {
  __device__ void operator()(std::int64_t index) const {
    const std::int64_t group = index / 32;
    const std::int64_t n = group / groups;
    const auto moment = [&](int c, int sum) { return total(n, c, sum) / static_cast<float>(area); };
    const auto shift = [&](int c) { return load_float(x, dtype, n * area * pitch + c); };
    const float average = group_mean(group, [&](int c) { return shift(c) + moment(c, 0); });
    const float variance = group_mean(group, [&](int c) {
      const float distance = shift(c) - average + moment(c, 0);
      return moment(c, 1) - moment(c, 0) * moment(c, 0) + distance * distance;
    });
    const float scale = rsqrtf((variance < 0 ? 0 : variance) + eps);
    if (index % 32 == 0) {
      mean[group] = average;
      invstd[group] = scale;
    }
    each_channel(group, [&](int c) {
      coefficient(centre, n, c) = average;
      coefficient(of_x, n, c) = scale * parameter(gamma, c, 1);
      coefficient(offset, n, c) = parameter(beta, c, 0);
    });
  }
};

struct GradientCoefficients : Groups {
  __device__ void operator()(std::int64_t index) const {
    const std::int64_t group = index / 32;
    const std::int64_t n = group / groups;
    const float scale = invstd[group];
    const auto weighted_mean = [&](int sum) {
      return group_mean(group, [&](int c) { return parameter(gamma, c, 1) * total(n, c, sum); }) /
             static_cast<float>(area);
    };
    const float constant = -weighted_mean(0) * scale;
    const float slope = -weighted_mean(1) * scale * scale * scale;
    each_channel(group, [&](int c) {
      coefficient(centre, n, c) = mean[group];
      coefficient(of_x, n, c) = slope;
      coefficient(of_dy, n, c) = scale * parameter(gamma, c, 1);
      coefficient(offset, n, c) = constant;
    });
  }
};

struct ParameterGradients : Groups {
  __device__ void operator()(std::int64_t index) const {
    const auto channel = static_cast<int>(index / 32);
    float of_gamma = 0;
    float of_beta = 0;
    for (std::int64_t n = index % 32; channel < channels && n < shape.n; n += 32) {
      of_gamma += total(n, channel, 1) * invstd[group_of(n, channel)];
      of_beta += total(n, channel, 0);
    }
    of_gamma = warp_sum(of_gamma);
    of_beta = warp_sum(of_beta);
    if (index % 32 == 0) {
      store_gradient(dgamma, channel, of_gamma);
      if (dbeta.data != nullptr) {
        store_gradient(dbeta, channel, of_beta);
      }
    }
  }
};

/// A thread owns the same pack of several pixels of a sample, which share their coefficients.
struct Apply : Groups {
  Shape threads{shape.n, shape.c, 1, divide_up(area, rows_per_thread)};
  Extents extents{threads};

  __device__ void operator()(std::int64_t index) const {
    const Pixel place = extents.place(static_cast<int>(index));
    const auto pixel = [&](int i) { return place.x + i * extents.width.value(); };
    const auto pack = [&](int i) {
      return (place.image * area + pixel(i)) * extents.packs_per_row.value() + place.column;
    };
    const auto factors = [&](Coefficient which) {
      return load_pack<float>(&coefficient(which, place.image, 0), place.column);
    };
    const TwoOperands operands{dtype, x, dy};
    TwoOperands::Loaded loaded[rows_per_thread]{};
#pragma unroll
    for (int i = 0; i < rows_per_thread; ++i) {
      if (pixel(i) < area) {
        loaded[i] = operands.load(pack(i));
      }
    }
    const Floats centres = factors(centre);
    const Floats slopes = factors(of_x);
    const Floats offsets = factors(offset);
    const Floats gains = dy != nullptr ? factors(of_dy) : Floats{};
#pragma unroll
    for (int i = 0; i < rows_per_thread; ++i) {
      if (pixel(i) < area) {
        const Floats value = (loaded[i].a.floats(dtype) - centres) * slopes + offsets +
                             loaded[i].b.floats(dtype) * gains;
        store_floats(result, dtype, pack(i), with_padding(value, place.column, channels));
      }
    }
  }
};

std::int64_t own_floats(const Shape& shape) {
  return floats_per_channel * shape.n * padded(shape.c);
}

AxisTiling over_pixels(const Shape& shape, const Reducer& reducer) {
  return {shape, {shape.n, shape.c}, reducer.multiprocessors};
}

} // namespace

void group_norm(const Norm& args, const Reducer& reducer, cudaStream_t stream) {
  const Groups norm{args, static_cast<float*>(reducer.scratch)};
  launch_axis_sums(Moments{{args.dtype, args.x, args.dy}, norm}, over_pixels(args.shape, reducer),
                   {norm.totals}, norm.totals + own_floats(args.shape), stream);
  const std::int64_t lanes = 32 * args.shape.n * args.groups;
  if (args.dy == nullptr) {
    launch_flat(lanes, stream, Statistics{norm});
  } else {
    launch_flat(lanes, stream, GradientCoefficients{norm});
  }
  if (args.dgamma.data != nullptr) {
    launch_flat(32 * padded(args.shape.c), stream, ParameterGradients{norm});
  }
  const Apply apply{norm};
  launch_flat(packs_of(apply.threads), stream, apply);
}

std::uint64_t group_norm_scratch_bytes(const Shape& shape, const Reducer& reducer) {
  return own_floats(shape) * sizeof(float) +
         over_pixels(shape, reducer).scratch_bytes(Moments::sums);
}

} // namespace bh::cuda
