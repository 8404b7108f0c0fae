// Mean cross entropy over the rows, and its gradient, in fp32 from logits of any type. A team of
// threads owns a row. Memory-bound: forward reads the logits once, and so does backward if it is
// given their log-sum-exp or a row fits the team's registers.
#include "common/cuda/losses.hpp"
#include "common/cuda/row_softmax.cuh"
#include "common/label_smoothing.hpp"

namespace bh::cuda {
namespace {

/// A kernel's target is one of these. The first adds nothing to its arguments or its code.
struct OneHot {};
using Smoothed = LabelSmoothing<float>;

struct Score {
  float loss;
  int hits;
};

/// Each block leaves its score, and the last one to do so adds them up in a fixed order.
template <class Target> struct MeanLoss : Logits, Target {
  static constexpr int inputs = 1;

  float* loss;
  std::int32_t* correct;
  Score* scores;
  unsigned* counter;

  __device__ void operator()(const RowTeams& teams) const {
    const Score row = score_row(teams);
    const Score block{sum_threads(row.loss, team_block), sum_threads(row.hits, team_block)};
    bool last = false;
    if (threadIdx.x == 0) {
      scores[blockIdx.x] = block;
      __threadfence();
      // Wraps to zero on the last arrival, ready for the next launch.
      last = atomicInc(counter, gridDim.x - 1) == gridDim.x - 1;
      __threadfence();
    }
    if (__syncthreads_or(last) != 0) {
      add_blocks();
    }
  }

  /// Zero in all but the team's first thread.
  __device__ Score score_row(const RowTeams& teams) const {
    const int label = teams.entry(labels);
    RowReader<inputs> row(teams, {teams.typed(values)}, -INFINITY);
    const float wanted =
        teams.leads() && label >= 0 && label < teams.channels
            ? load_float(values, teams.dtype, teams.row() * teams.packs * pack_size + label)
            : NAN;
    const RowSoftmax whole = RowSoftmax::of(teams, row);
    const int prediction =
        reduce_threads(whole.argmax, teams.size(), [](int a, int b) { return min(a, b); });
    float sum_of_logits = 0;
    if constexpr (std::is_same_v<Target, Smoothed>) {
      row.each([&](int column, const auto& x) {
        sum_of_logits += sum_of(with_padding(x[0], column, teams.channels));
      });
      sum_of_logits = teams.sum(sum_of_logits);
    }
    if (!teams.leads()) {
      return {};
    }
    const float log_sum = logf(whole.sum);
    if (log_sum_exp != nullptr) {
      log_sum_exp[teams.row()] = whole.largest + log_sum;
    }
    Score score{log_sum + (whole.largest - wanted), prediction == label ? 1 : 0};
    if constexpr (std::is_same_v<Target, Smoothed>) {
      score.loss += this->loss_term(wanted, sum_of_logits);
    }
    return score;
  }

  __device__ void add_blocks() const {
    double total = 0;
    int hits = 0;
#pragma unroll 8
    for (unsigned block = threadIdx.x; block < gridDim.x; block += team_block) {
      total += scores[block].loss;
      hits += scores[block].hits;
    }
    total = sum_threads(total, team_block);
    hits = sum_threads(hits, team_block);
    if (threadIdx.x == 0) {
      *loss = static_cast<float>(total / static_cast<double>(rows.count));
      *correct = hits;
    }
  }
};

template <class Target> struct Gradient : Logits, LossGradient, Target {
  static constexpr int inputs = 1;

  __device__ void operator()(const RowTeams& teams) const {
    const int label = teams.entry(labels);
    const float factor = *scale * weight / static_cast<float>(rows.count);
    RowSoftmax whole{teams.entry(log_sum_exp), 1};
    RowReader<inputs> row(teams, {teams.typed(values)}, -INFINITY);
    if (log_sum_exp == nullptr) {
      whole = RowSoftmax::of(teams, row);
    }
    const float share = 1 / whole.sum;
    row.each([&](int column, const auto& in) {
      Floats value = exp_of(in[0] - whole.largest) * share;
#pragma unroll
      for (int i = 0; i < pack_size; ++i) {
        value.at[i] -= label - column * pack_size == i ? 1.0F : 0.0F;
        if constexpr (std::is_same_v<Target, Smoothed>) {
          value.at[i] += this->gradient_term(label - column * pack_size == i);
        }
      }
      teams.store(dx, column, value * factor);
    });
  }
};

void with_target(const Logits& logits, float smoothing, const auto& body) {
  if (smoothing > 0) {
    body(Smoothed{smoothing, static_cast<float>(logits.rows.channels)});
  } else {
    body(OneHot{});
  }
}

} // namespace

void cross_entropy(const Logits& logits, float smoothing, float* loss, std::int32_t* correct,
                   const Reducer& reducer, cudaStream_t stream) {
  with_target(logits, smoothing, [&](auto target) {
    launch_teams(logits.rows, stream,
                 MeanLoss<decltype(target)>{logits, target, loss, correct,
                                            static_cast<Score*>(reducer.scratch),
                                            reducer.counters});
  });
}

std::uint64_t cross_entropy_scratch_bytes(const Rows& rows) {
  return RowTeams(rows).blocks() * sizeof(Score);
}

void cross_entropy_backward(const Logits& logits, float smoothing, const LossGradient& gradient,
                            cudaStream_t stream) {
  with_target(logits, smoothing, [&](auto target) {
    launch_teams(logits.rows, stream, Gradient<decltype(target)>{logits, gradient, target});
  });
}

} // namespace bh::cuda
