// Layer and RMS norm over the channels of each row. A team of threads holds a row in registers, so
// forward reads x once, and backward dy and x. dgamma and dbeta are sums down the columns, which
// each team keeps for its own rows, and a second kernel adds up. Both take in a residual add, and
// operands and results of any type. Memory-bound.
#include "common/cuda/norms.hpp"
#include "common/cuda/row_sums.cuh"
#include "common/cuda/row_teams.cuh"
#include "common/cuda/warp_ops.cuh"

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

  /// Adds the row's terms of dgamma and of dbeta to the two rows of `sums`, unless that is null.
  __device__ void operator()(const RowTeams& teams, float* sums = nullptr) const {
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
      if (sums != nullptr) {
        const int of_beta = teams.packs + column;
        store_pack(sums, column,
                   load_pack<float>(sums, column) + in[0] * ((in[1] - centre) * scale));
        store_pack(sums, of_beta, load_pack<float>(sums, of_beta) + in[0]);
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

/// How the backward pass keeps its sums: in shared memory, unless a block has a single team,
/// whose row may be of any length.
struct TeamSums {
  TeamSums(const Rows& rows, const Reducer& reducer)
      : teams(rows), blocks(std::min(teams.blocks(), 2U * reducer.multiprocessors)),
        shared(teams.per_block() > 1) {}

  constexpr int floats() const { return 2 * teams.packs * pack_size; }
  int shared_bytes() const {
    return shared ? teams.per_block() * floats() * static_cast<int>(sizeof(float)) : 0;
  }
  Rows partials() const { return {blocks, teams.channels}; }

  RowTeams teams;
  unsigned blocks;
  bool shared;
};

/// A block takes the rows of several, and leaves the total of its teams' sums in `partials`.
template <bool Shared>
__global__ void __launch_bounds__(team_block, 2)
    row_norm_gradients(const TeamSums plan, const InputGradient body, float* partials) {
  RowTeams teams = plan.teams;
  partials += std::int64_t{blockIdx.x} * plan.floats();
  float* all = Shared ? reinterpret_cast<float*>(dynamic_shared()) : partials;
  const int count = teams.per_block() * plan.floats();
  const int own = static_cast<int>(threadIdx.x >> teams.shift) * plan.floats();
  wait_for_prior_grids();
  for (int i = static_cast<int>(threadIdx.x); i < count; i += team_block) {
    all[i] = 0;
  }
  __syncthreads();
  for (; blockIdx.x + teams.skipped_blocks < teams.blocks(); teams.skipped_blocks += gridDim.x) {
    body(teams, all + own);
  }
  launch_dependent_grids();
  if constexpr (Shared) {
    __syncthreads();
    for (int i = static_cast<int>(threadIdx.x); i < plan.floats(); i += team_block) {
      float total = 0;
      for (int term = i; term < count; term += plan.floats()) {
        total += all[term];
      }
      partials[i] = total;
    }
  }
}

struct ParameterGradients : RowNorm {
  static constexpr int unroll = 4;

  const float* partials;
  std::int64_t packs_per_row;

  __device__ int locate(int) const { return 0; }
  __device__ int constants(int) const { return 0; }

  __device__ Sums load(int, const Coord& coord) const {
    const std::int64_t pack = coord.pack + coord.row * packs_per_row;
    return {load_pack<float>(partials, pack), load_pack<float>(partials, pack + packs_per_row)};
  }

  __device__ void add(int, const Sums& in, const Coord&, Sums& sums) const {
    sums = {sums.first + in.first, sums.second + in.second};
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
  if (args.dgamma.data == nullptr) {
    launch_teams(args.rows(), stream, InputGradient{{args}});
    return;
  }
  const TeamSums plan(args.rows(), reducer);
  auto* partials =
      static_cast<float*>(reducer.scratch) + reducer.scratch_bytes(plan.partials()) / sizeof(float);
  launch(plan.shared ? row_norm_gradients<true> : row_norm_gradients<false>,
         {plan.blocks, team_block, plan.shared_bytes()}, stream, plan, InputGradient{{args}},
         partials);
  launch_sum(ParameterGradients{args, partials, plan.teams.packs}, plan.partials(), reducer,
             stream);
}

std::uint64_t layer_norm_scratch_bytes(const Rows& rows, const Reducer& reducer) {
  const TeamSums plan(rows, reducer);
  return reducer.scratch_bytes(plan.partials()) + sizeof(float) * plan.blocks * plan.floats();
}

} // namespace bh::cuda
