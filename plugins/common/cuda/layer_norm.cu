// Layer and RMS norm over the channels of each row. A team of threads holds a row in registers, so
// forward reads x once. Backward reads dy and x once for dx, and once more for dgamma and dbeta,
// which are sums down the columns. Both take in a residual add, and operands and results of any
// type. Memory-bound.
#include "common/cuda/norms.hpp"
#include "common/cuda/row_sums.cuh"
#include "common/cuda/row_teams.cuh"

namespace bh::cuda {
namespace {

struct RowBody : RowNorm {
  __device__ Results results() const { return {result, dtype, narrow, narrow_dtype}; }

  __device__ Floats times_gamma(const Floats& value, int column) const {
    return gamma != nullptr ? value * load_floats(gamma, parameter_dtype, column) : value;
  }
};

template <bool Adds> struct Normalise : RowBody {
  static constexpr int inputs = Adds ? 2 : 1;

  __device__ RowReader<inputs> reader(const RowTeams& teams) const {
    if constexpr (Adds) {
      return {teams, {Typed{x, x_dtype}, addend}};
    } else {
      return {teams, {Typed{x, x_dtype}}};
    }
  }

  /// A sum is rounded as it is stored, since the backward pass reads that.
  __device__ Floats input(const Floats (&in)[inputs]) const {
    if constexpr (Adds) {
      const Floats both = in[0] + in[1];
      return dtype == BH_F32   ? both
             : dtype == BH_F16 ? convert_pack<float>(convert_pack<__half>(both))
                               : convert_pack<float>(convert_pack<__nv_bfloat16>(both));
    } else {
      return in[0];
    }
  }

  __device__ void operator()(const RowTeams& teams) const {
    RowReader<inputs> row = reader(teams);
    float centre = 0;
    if (mean != nullptr) {
      row.each([&](int, const auto& in) { centre += sum_of(input(in)); });
      centre = teams.mean(centre);
    }
    float squares = 0;
    row.each([&](int column, const auto& in) {
      const Floats deviation = with_padding(input(in) - centre, column, teams.channels);
      squares += sum_of(deviation * deviation);
    });
    const float scale = rsqrtf(teams.mean(squares) + eps);
    if (teams.leads()) {
      invstd[teams.row()] = scale;
      if (mean != nullptr) {
        mean[teams.row()] = centre;
      }
    }
    row.each([&](int column, const auto& in) {
      if constexpr (Adds) {
        teams.store(sum, column, input(in));
      }
      const Floats y = times_gamma((input(in) - centre) * scale, column);
      teams.store(results(), column,
                  beta != nullptr ? y + load_floats(beta, parameter_dtype, column) : y);
    });
  }
};

/// With g = dy * gamma and n the normalised x: dx = invstd * (g - mean(g) - n * mean(g * n)).
/// RMS norm lacks the second term.
struct InputGradient : RowBody {
  static constexpr int inputs = 2;

  __device__ void operator()(const RowTeams& teams) const {
    const float centre = teams.entry(mean);
    const float scale = teams.entry(invstd);
    RowReader<inputs> row(teams, {Typed{dy, dy_dtype}, Typed{x, x_dtype}});
    float offset = 0;
    float slope = 0;
    row.each([&](int column, const auto& in) {
      const Floats g = times_gamma(in[0], column);
      if (addend.data != nullptr) { // Held in registers, it would spill them.
        prefetch_element(addend.data, addend.dtype, teams.pack(column) * pack_size);
      }
      offset += sum_of(g);
      slope += sum_of(g * (in[1] - centre));
    });
    offset = mean != nullptr ? teams.mean(offset) : 0;
    slope = teams.mean(slope) * scale * scale;
    row.each([&](int column, const auto& in) {
      const Floats g = times_gamma(in[0], column);
      const Floats other = RawPack::load(addend, teams.pack(column)).floats(addend.dtype);
      teams.store(results(), column, (g - offset - (in[1] - centre) * slope) * scale + other);
    });
  }
};

struct ParameterGradients : RowNorm {
  static constexpr int unroll = 4;

  struct Loaded {
    RawPack dy;
    RawPack x;
    float mean;
    float invstd;
  };

  __device__ int locate(int) const { return 0; }
  __device__ int constants(int) const { return 0; }

  __device__ Loaded load(int, const Coord& coord) const {
    return {RawPack::load(dy, dy_dtype, coord.pack), RawPack::load(x, x_dtype, coord.pack),
            mean != nullptr ? mean[coord.row] : 0, invstd[coord.row]};
  }

  __device__ void add(int, const Loaded& in, const Coord&, Sums& sums) const {
    const Floats gradient = in.dy.floats(dy_dtype);
    sums.first = sums.first + gradient * ((in.x.floats(x_dtype) - in.mean) * in.invstd);
    sums.second = sums.second + gradient;
  }

  __device__ void finish(int channel, float of_gamma, float of_beta) const {
    store_gradient(dgamma, channel, channel < shape.c ? of_gamma : 0);
    if (dbeta.data != nullptr) {
      store_gradient(dbeta, channel, of_beta);
    }
  }
};

} // namespace

void layer_norm(const RowNorm& args, cudaStream_t stream) {
  if (args.addend.data != nullptr) {
    launch_teams(args.rows(), stream, Normalise<true>{{args}});
  } else {
    launch_teams(args.rows(), stream, Normalise<false>{{args}});
  }
}

void layer_norm_backward(const RowNorm& args, const Reducer& reducer, cudaStream_t stream) {
  if (args.dgamma.data != nullptr) {
    launch_sum(ParameterGradients{args}, args.rows(), reducer, stream);
  }
  launch_teams(args.rows(), stream, InputGradient{{args}});
}

} // namespace bh::cuda
