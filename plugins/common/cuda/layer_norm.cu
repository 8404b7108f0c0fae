// Layer and RMS norm over the channels of each row. A team of threads holds a row in registers, so
// forward reads x once. Backward reads dy and x once for dx, and once more for dgamma and dbeta,
// which are sums down the columns. Memory-bound.
#include "common/cuda/norms.hpp"
#include "common/cuda/row_sums.cuh"
#include "common/cuda/row_teams.cuh"

namespace bh::cuda {
namespace {

struct RowNorm : Norm {
  __device__ Floats times_gamma(const Floats& value, int column) const {
    return gamma != nullptr ? value * load_floats(gamma, parameter_dtype, column) : value;
  }
};

struct Normalise : RowNorm {
  static constexpr int inputs = 1;

  __device__ void operator()(const RowTeams& teams) const {
    RowReader<inputs> row(teams, {x});
    float centre = 0;
    if (mean != nullptr) {
      row.each([&](int, const auto& in) { centre += sum_of(in[0]); });
      centre = teams.mean(centre);
    }
    float squares = 0;
    row.each([&](int column, const auto& in) {
      const Floats deviation = with_padding(in[0] - centre, column, teams.channels);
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
      const Floats y = times_gamma((in[0] - centre) * scale, column);
      teams.store(result, column,
                  beta != nullptr ? y + load_floats(beta, parameter_dtype, column) : y);
    });
  }
};

/// With g = dy * gamma and n the normalised x: dx = invstd * (g - mean(g) - n * mean(g * n)).
/// RMS norm lacks the second term.
struct InputGradient : RowNorm {
  static constexpr int inputs = 2;

  __device__ void operator()(const RowTeams& teams) const {
    const float centre = teams.entry(mean);
    const float scale = teams.entry(invstd);
    RowReader<inputs> row(teams, {dy, x});
    float offset = 0;
    float slope = 0;
    row.each([&](int column, const auto& in) {
      const Floats g = times_gamma(in[0], column);
      offset += sum_of(g);
      slope += sum_of(g * (in[1] - centre));
    });
    offset = mean != nullptr ? teams.mean(offset) : 0;
    slope = teams.mean(slope) * scale * scale;
    row.each([&](int column, const auto& in) {
      const Floats g = times_gamma(in[0], column);
      teams.store(result, column, (g - offset - (in[1] - centre) * slope) * scale);
    });
  }
};

struct ParameterGradients : Norm {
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
    return {RawPack::load(dy, dtype, coord.pack), RawPack::load(x, dtype, coord.pack),
            mean != nullptr ? mean[coord.row] : 0, invstd[coord.row]};
  }

  __device__ void add(int, const Loaded& in, const Coord&, Sums& sums) const {
    const Floats gradient = in.dy.floats(dtype);
    sums.first = sums.first + gradient * ((in.x.floats(dtype) - in.mean) * in.invstd);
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

void layer_norm(const Norm& args, cudaStream_t stream) {
  launch_teams(args.rows(), stream, Normalise{{args}});
}

void layer_norm_backward(const Norm& args, const Reducer& reducer, cudaStream_t stream) {
  if (args.dgamma.data != nullptr) {
    launch_sum(ParameterGradients{args}, args.rows(), reducer, stream);
  }
  launch_teams(args.rows(), stream, InputGradient{{args}});
}

} // namespace bh::cuda
