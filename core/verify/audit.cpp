#include "verify/audit.hpp"

#include "base/stopwatch.hpp"
#include "base/summary.hpp"
#include "verify/checkpoint.hpp"
#include "verify/evaluator.hpp"
#include "verify/tolerance.hpp"

#include <bench_host/random.hpp>

#include <fmt/format.h>

#include <numeric>
#include <ranges>
#include <utility>

namespace bh::host {
namespace {

using Row = Evidence::Row;
using Column = Evidence::Column;

/// Rerunning timed steps and repeating a probe's step each get this long, or `budget_share` of the
/// timed steps' time if that is more.
constexpr double least_budget_ms = 200;
constexpr double budget_share = 0.1;
constexpr std::size_t most_kept_bytes = 64 << 20;
constexpr std::uint64_t least_repeats = 4;
constexpr std::uint64_t most_repeats = 64;
constexpr double rerun_overhead_ms = 0.1;
constexpr double least_leftover_ms = 0.2;

double distance(std::span<const float> a, std::span<const float> b) {
  double squares = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const bool alike = a[i] == b[i] || (!std::isfinite(a[i]) && !std::isfinite(b[i]));
    squares += alike ? 0 : std::pow(double{a[i]} - b[i], 2);
  }
  return std::isnan(squares) ? HUGE_VAL : std::sqrt(squares);
}

/// Whether equality with these values means something: zeros and infinities can match by chance.
bool is_distinctive(std::span<const float> values) {
  const auto plain = std::ranges::count_if(values, [](float x) { return std::isnormal(x); });
  return plain >= 2 && 2 * plain >= std::ssize(values);
}

double l2_norm(std::span<const float> values) {
  const double squares = std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(),
                                               [](double x) { return x * x; });
  return std::isnan(squares) ? HUGE_VAL : std::sqrt(squares);
}

class EvidenceAudit final : public Audit {
public:
  explicit EvidenceAudit(Trainer& trainer)
      : trainer_(trainer), comm_(trainer.comm()), evidence_(*trainer.evidence()),
        columns_(evidence_.columns()), stale_from_(columns_.size()) {}

  Burst run_burst(std::int64_t lead_in, const std::vector<std::int64_t>& counts) override {
    Burst burst = trainer_.run_burst(lead_in, counts);
    const double leftover_ms = time_draining();
    leftover_ms_.push_back(leftover_ms - time_draining());
    const std::uint64_t timed = std::reduce(counts.begin(), counts.end());
    step_ms_ = std::min(step_ms_,
                        std::reduce(burst.ms.begin(), burst.ms.end()) / static_cast<double>(timed));
    note_steps(lead_in + timed);
    return burst;
  }

  void note_steps(std::uint64_t count) override {
    const std::uint64_t end = steps_ + count;
    if (count > evidence_.capacity()) {
      steps_ = end - evidence_.capacity();
      latest_.clear();
    }
    for (Row& row : evidence_.read(steps_, end - steps_)) {
      note(std::move(row));
    }
  }

  void close() override {
    if (trainer_.updates() && any_stale()) {
      Checkpoint last(trainer_);
      confirm_stale(last);
    }
  }

  void check(const std::function<void()>& load_probe) override {
    if (const double ms = leftover_ms_.empty() ? 0 : median(leftover_ms_); ms > least_leftover_ms) {
      throw VerificationError(
          fmt::format("the device worked on for {:.2g} ms after the timed steps had ended: "
                      "work was left on a stream that was not joined",
                      ms));
    }
    if (unflagged_ != nullptr) {
      throw VerificationError(
          fmt::format("{} is not finite in a timed step, and yet the overflow flag was not "
                      "set, so the update was not skipped. {}",
                      network().tensor(unflagged_->tensor).name, layer_of(*unflagged_)));
    }
    const double budget_ms = std::max(
        least_budget_ms, steps_ > 0 ? budget_share * step_ms_ * static_cast<double>(steps_) : 0);
    const auto affordable =
        static_cast<std::uint64_t>(budget_ms / comm_.largest(step_ms_ + rerun_overhead_ms));
    if (affordable >= least_repeats) {
      load_probe();
      repeat(std::min(affordable, most_repeats));
    }
    const std::uint64_t suspect =
        largest_of_ranks(std::max({repeated_loss_, repeated_weights_, zero_gradients_}));
    if (affordable < least_repeats && suspect == 0 && !any_stale()) {
      return;
    }
    trainer_.restart();
    Checkpoint start(trainer_);
    require_fresh(start);
    noise_.assign(columns_.size(), 0);
    if (trainer_.updates() || trainer_.gradients_accumulate()) {
      rerun_training(start, std::max(affordable, suspect + 1));
    } else {
      rerun_sample(start, suspect, affordable);
    }
  }

private:
  const Network& network() const { return trainer_.network(); }

  /// All ranks must run the same steps.
  std::uint64_t largest_of_ranks(std::uint64_t count) const {
    return static_cast<std::uint64_t>(comm_.largest(static_cast<double>(count)));
  }

  double time_draining() const {
    const Stopwatch watch;
    evidence_.checker().drain();
    return watch.ms();
  }

  void note(Row row) {
    if (!latest_.empty() && unflagged_ == nullptr && evidence_.skips().is_same(row, latest_)) {
      unflagged_ = find_overflow(latest_);
    }
    if (!latest_.empty() && !evidence_.input().is_same(row, latest_)) {
      compare_with_latest(row);
    }
    if (rows_.size() == steps_ && steps_ * row.size() * sizeof(float) < most_kept_bytes) {
      rows_.push_back(row);
    }
    latest_ = std::move(row);
    ++steps_;
  }

  /// A parameter's gradient that must have made the step be skipped, or null.
  const Column* find_overflow(const Row& row) const {
    const auto found = std::ranges::find_if(columns_, [&](const Column& column) {
      return column.of == Column::Of::gradient && column.tensor != network().input_gradient &&
             !std::ranges::all_of(column.in(row), [](float x) { return std::isfinite(x); });
    });
    return trainer_.updates() && trainer_.scale_is_dynamic() && found != columns_.end() ? &*found
                                                                                        : nullptr;
  }

  /// Looks for what a step has in common with the one before, though it had another batch.
  void compare_with_latest(const Row& row) {
    const auto mark = [&](std::uint64_t& first, bool found) {
      first = first == 0 && found ? steps_ : first;
    };
    bool blank = trainer_.workload().has_backward();
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const Column& column = columns_[i];
      const bool same = column.is_same(row, latest_);
      blank &= column.of != Column::Of::gradient || l2_norm(column.in(row)) == 0;
      mark(stale_from_[i], same && must_change(column) && is_distinctive(column.in(row)));
      mark(repeated_loss_, same && column.of == Column::Of::loss);
      mark(repeated_weights_,
           same && column.of == Column::Of::weights && evidence_.skips().is_same(row, latest_));
    }
    mark(zero_gradients_, blank);
  }

  /// A bias's gradient can be the same for many batches, and an accumulated one too large to
  /// change.
  bool must_change(const Column& column) const {
    return column.of == Column::Of::output ||
           (column.of == Column::Of::gradient && !trainer_.gradients_accumulate() &&
            network().tensor(column.tensor).kind != BH_CHANNELS);
  }

  bool any_stale() const { return comm_.any(std::ranges::max(stale_from_) > 0); }

  /// The network may rightly give two batches the same result. Runs them again, and keeps the
  /// suspicion where they then clearly differ. Each attempt has one more run, so that a periodic
  /// fault cannot hit them all.
  void confirm_stale(Checkpoint& checkpoint) {
    constexpr int most_steps = 4;
    constexpr int tries = 3;
    auto open = std::exchange(stale_from_, std::vector<std::uint64_t>(columns_.size()));
    for (int i = 0; i < most_steps; ++i) {
      const std::uint64_t step = largest_of_ranks(std::ranges::max(open));
      for (int attempt = 0; attempt < tries && step > 0; ++attempt) {
        const Row before = checkpoint.run(step - 1);
        Row after;
        for (int runs = 0; runs <= attempt; ++runs) {
          after = checkpoint.run(step);
        }
        for (std::size_t k = 0; k < columns_.size(); ++k) {
          const double apart = distance(columns_[k].in(before), columns_[k].in(after));
          if (open[k] == step && apart > l2_norm(columns_[k].in(after)) / 16 &&
              std::isfinite(apart)) {
            stale_from_[k] = step;
          }
        }
      }
      std::ranges::replace(open, step, 0);
    }
  }

  /// Leaves the trainer at `start`.
  void require_fresh(Checkpoint& start) {
    if (!any_stale()) {
      return;
    }
    confirm_stale(start);
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (stale_from_[i] > 0) {
        throw VerificationError(fmt::format(
            "{} in timed step {} is stale: it is that of the step before, which "
            "had another batch. {}",
            network().tensor(columns_[i].tensor).name, stale_from_[i] + 1, layer_of(columns_[i])));
      }
    }
    trainer_.restart();
  }

  std::string layer_of(const Column& column) const {
    const Graph& graph = network().graph;
    return node_text(graph, *source_node(graph, graph.producers(), column.tensor));
  }

  /// The last result of `row` that is further from `again` than rounding explains, or null.
  const Column* find_mismatch(const Row& row, const Row& again) const {

    const double least_tolerance = 2 * resolution(trainer_.workload().amp.dtype).first;
    for (std::size_t i = columns_.size(); i-- > 0;) {
      const Column& column = columns_[i];
      const double size = std::min(l2_norm(column.in(row)), l2_norm(column.in(again)));
      if (column.is_result() && distance(column.in(row), column.in(again)) >
                                    least_tolerance * size + noise_allowance * noise_[i]) {
        return &column;
      }
    }
    return nullptr;
  }

  /// Both rows are of the step of that number from `checkpoint`. Nondeterministic sums make a
  /// right plan differ from itself, but by no more than other roundings would. A fault that recurs
  /// must not pass for such noise, so each draw counts with the nearest of two runs to either row.
  void require_match(const Row& row, const Row& again, Checkpoint& checkpoint, std::uint64_t step,
                     const std::string& when) {
    constexpr int most_draws = 24;
    for (int draw = 1; comm_.any(find_mismatch(row, again) != nullptr); ++draw) {
      if (draw > most_draws) {
        throw VerificationError(mismatch_text(row, again, when));
      }
      const std::array perturbed{checkpoint.run(step, draw), checkpoint.run(step, draw)};
      for (std::size_t i = 0; i < columns_.size(); ++i) {
        const auto apart = [&](const Row& one) {
          return std::min(distance(columns_[i].in(one), columns_[i].in(row)),
                          distance(columns_[i].in(one), columns_[i].in(again)));
        };
        noise_[i] = std::max(noise_[i], std::min(apart(perturbed[0]), apart(perturbed[1])));
      }
    }
  }

  std::string mismatch_text(const Row& row, const Row& again, const std::string& when) const {
    const Column* column = find_mismatch(row, again);
    if (column == nullptr) {
      return "a step gives other results when another rank runs it again";
    }
    const auto first = column->in(row);
    const auto second = column->in(again);
    const std::size_t at =
        std::ranges::max(std::views::iota(std::size_t{0}, column->count), {}, [&](std::size_t i) {
          return distance(first.subspan(i, 1), second.subspan(i, 1));
        });
    const Tensor& tensor = network().tensor(column->tensor);
    return fmt::format(
        "{} {} is not what the same step gives when it is run again. {} {}", tensor.name, when,
        element_text(tensor.shape, evidence_.index_of(column->first + at), first[at], second[at]),
        layer_of(*column));
  }

  /// Runs two batches in random order, to catch intermittent faults.
  void repeat(std::uint64_t count) {
    Checkpoint quiet(trainer_);
    noise_.assign(columns_.size(), 0);
    const std::array firsts{quiet.run(0), quiet.run(1)};
    for (std::uint64_t i = firsts.size(); i < count; ++i) {
      const std::uint64_t step = random_bits(0, i) % 2;
      require_match(quiet.run(step), firsts.at(step), quiet, step, "in a step after timing");
    }
  }

  /// Where the weights stay as they are, any step can be run again.
  void rerun_sample(Checkpoint& start, std::uint64_t suspect, std::uint64_t count) {
    std::set<std::uint64_t> steps{suspect};
    for (std::uint64_t i = 0; i < std::min<std::uint64_t>(count, rows_.size()); ++i) {
      const std::uint64_t stretch = std::max<std::uint64_t>(rows_.size() / count, 1);
      steps.insert(i * stretch + random_bits(0, i) % stretch);
    }
    for (const std::uint64_t step : steps) {
      if (step < rows_.size()) {
        require_match(rows_[step], start.run(step), start, step,
                      fmt::format("in timed step {}", step + 1));
      }
    }
  }

  /// Training can be reproduced only from its start, and only until a sum rounds differently.
  void rerun_training(Checkpoint& checkpoint, std::uint64_t count) {
    for (std::uint64_t step = 0; step < std::min<std::uint64_t>(count, rows_.size()); ++step) {
      const Row again = checkpoint.run(step);
      const bool differs = std::ranges::any_of(
          columns_, [&](const Column& column) { return !column.is_same(rows_[step], again); });
      if (comm_.any(differs)) {
        if (step > 0 && trainer_.updates()) {
          require_same_update(step, again);
        }
        require_match(rows_[step], again, checkpoint, step,
                      fmt::format("in timed step {}", step + 1));
        return;
      }
      checkpoint.save();
    }
  }

  /// A row has the weights that the step before it left.
  void require_same_update(std::uint64_t step, const Row& again) const {
    const Column& weights = columns_.back();
    std::size_t mismatches = 0;
    for (std::size_t i = weights.first; i < weights.first + weights.count; ++i) {
      const double change = std::abs(again[i] - rows_[step - 1][i]);
      mismatches += std::abs(rows_[step][i] - again[i]) > change / 2 ? 1 : 0;
    }
    if (weights.of == Column::Of::weights && 4 * mismatches >= weights.count) {
      throw VerificationError(
          fmt::format("the update in timed step {} is not what the same step gives when it "
                      "is run again: {} of {} weights differ",
                      step, mismatches, weights.count));
    }
  }

  Trainer& trainer_;
  const Communicator& comm_;
  const Evidence& evidence_;
  const std::vector<Column>& columns_;
  std::uint64_t steps_ = 0;   // So far, warm-up included.
  double step_ms_ = HUGE_VAL; // The least, so that a busy machine does not shorten the audit.
  std::vector<double> leftover_ms_;
  std::vector<Row> rows_; // Of the first steps.
  Row latest_;
  std::vector<std::uint64_t> stale_from_; // By column: the first step that repeats it, or 0.
                                          // The first step that shows each of these, or 0.
  std::uint64_t repeated_loss_ = 0;
  std::uint64_t repeated_weights_ = 0;
  std::uint64_t zero_gradients_ = 0;
  const Column* unflagged_ = nullptr; // It overflowed in a step that was not skipped.
  std::vector<double> noise_;         // By column.
};

} // namespace

std::unique_ptr<Audit> audit_evidence(Trainer& trainer) {
  return std::make_unique<EvidenceAudit>(trainer);
}

} // namespace bh::host
