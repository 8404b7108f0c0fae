// Softmax and log-softmax over the channels of each row, and their gradients. A team of threads
// owns a row. Memory-bound: each input is read once, or twice where a row exceeds the team's
// registers.
#include "common/cuda/norms.hpp"
#include "common/cuda/row_softmax.cuh"

namespace bh::cuda {
namespace {

struct Softmax {
  static constexpr int inputs = 1;

  bool log;
  const void* x;
  void* y;

  __device__ void operator()(const RowTeams& teams) const {
    RowReader<inputs> row(teams, {teams.typed(x)}, -INFINITY);
    const RowSoftmax whole = RowSoftmax::of(teams, row);
    const float scale = log ? logf(whole.sum) : 1 / whole.sum;
    row.each([&](int column, const auto& in) {
      const Floats shifted = in[0] - whole.largest;
      teams.store(y, column, log ? shifted - scale : exp_of(shifted) * scale);
    });
  }
};

struct SoftmaxGradient {
  static constexpr int inputs = 2;

  bool log;
  const void* dy;
  const void* y;
  void* dx;

  __device__ void operator()(const RowTeams& teams) const {
    RowReader<inputs> row(teams, {teams.typed(dy), teams.typed(y)});
    float own = 0;
    row.each([&](int, const auto& in) { own += log ? sum_of(in[0]) : sum_of(in[0] * in[1]); });
    const float total = teams.sum(own);
    row.each([&](int column, const auto& in) {
      teams.store(dx, column, log ? in[0] - exp_of(in[1]) * total : in[1] * (in[0] - total));
    });
  }
};

} // namespace

void softmax(const Rows& rows, bool log, const void* x, void* y, cudaStream_t stream) {
  launch_teams(rows, stream, Softmax{log, x, y});
}

void softmax_backward(const Rows& rows, bool log, const void* dy, const void* y, void* dx,
                      cudaStream_t stream) {
  launch_teams(rows, stream, SoftmaxGradient{log, dy, y, dx});
}

} // namespace bh::cuda
