#include "measure/speedup.hpp"

#include "base/summary.hpp"

#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>

#include <algorithm>

namespace bh::host {
namespace {

constexpr double upper_tail = 0.975;
constexpr double trimmed_share = 0.2;
constexpr double most_correlation = 0.8;
constexpr std::size_t least_for_interval = 3;
/// With fewer, a streak of similar rounds would end the sampling too early too often.
constexpr std::size_t least_to_settle = 10;

struct Estimate {
  double value = NAN;
  double variance = NAN;
  double freedom = 0;

  double half_width() const {
    return freedom > 0
               ? quantile(boost::math::students_t(freedom), upper_tail) * std::sqrt(variance)
               : NAN;
  }
};

/// Between each value and the next.
double correlation(const std::vector<double>& values) {
  const double centre = mean(values);
  double products = 0;
  double squares = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    squares += (values[i] - centre) * (values[i] - centre);
    products += i > 0 ? (values[i] - centre) * (values[i - 1] - centre) : 0;
  }
  return squares > 0 ? products / squares : 0;
}

/// The trimmed mean, with Tukey and McLaughlin's standard error. That is widened for
/// autocorrelation, since correlated values hold less information than independent ones.
Estimate trimmed_mean(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.size() < least_for_interval) {
    return {values.empty() ? NAN : mean(values)};
  }
  const auto count = static_cast<double>(values.size());
  const auto cut = static_cast<std::ptrdiff_t>(trimmed_share * count);
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  const std::vector<double> middle(sorted.begin() + cut, sorted.end() - cut);
  for (double& value : values) {
    value = std::clamp(value, middle.front(), middle.back());
  }
  const auto kept = static_cast<double>(middle.size());
  const double variance =
      std::pow(standard_deviation(values), 2) * (count - 1) / (kept * (kept - 1));
  const double alike = std::clamp(correlation(values), 0.0, most_correlation);
  const double widening = (1 + alike) / (1 - alike);
  // The correlation of a few values is a rough estimate, so keep up to 4 degrees of freedom.
  const double freedom = std::max((kept - 1) / widening, std::min(kept - 1, 4.0));
  return {mean(middle), variance * widening, freedom};
}

Estimate log_time(Rounds rounds) {
  std::ranges::for_each(rounds, [](double& time) { time = std::log(time); });
  return trimmed_mean(std::move(rounds));
}

Estimate log_ratio(const Rounds& cell, const Rounds& reference) {
  Rounds ratios(std::min(cell.size(), reference.size()));
  for (std::size_t i = 0; i < ratios.size(); ++i) {
    ratios[i] = reference[i] / cell[i];
  }
  return log_time(std::move(ratios));
}

/// How far a cell's rounds spread from their median, in logarithms. A busy machine stays at one
/// speed for seconds, so another run may spend all its time at a speed that this one saw briefly:
/// more rounds do not average that out. More of the slow side is cut, as it holds one-off stalls.
struct Levels {
  explicit Levels(Rounds rounds) {
    std::erase_if(rounds, [](double time) { return !std::isfinite(std::log(time)); });
    middle = std::log(median(rounds));
    below = middle - std::log(percentile(rounds, 10));
    above = std::log(percentile(rounds, 80)) - middle;
  }

  double middle;
  double below;
  double above;
};

/// `unseen` is the deviation from causes that are the same in every round.
Speedup with_interval(const Estimate& estimate, double unseen) {
  const double half =
      std::hypot(estimate.half_width(), quantile(boost::math::normal(), upper_tail) * unseen);
  return {std::exp(estimate.value), std::exp(estimate.value - half),
          std::exp(estimate.value + half)};
}

} // namespace

Speedup paired_speedup(const Rounds& cell, const Rounds& reference) {
  return with_interval(log_ratio(cell, reference), std::hypot(tuning_spread, tuning_spread));
}

Speedup unpaired_speedup(const Rounds& cell, const Rounds& reference) {
  const Estimate own = log_time(cell);
  const Estimate other = log_time(reference);
  Estimate ratio{other.value - own.value, own.variance + other.variance,
                 std::min(own.freedom, other.freedom)};
  if (ratio.freedom > 0 && ratio.variance > 0) { // Welch's degrees of freedom.
    ratio.freedom = 1 / (std::pow(own.variance / ratio.variance, 2) / own.freedom +
                         std::pow(other.variance / ratio.variance, 2) / other.freedom);
  }
  const Speedup sampled =
      with_interval(ratio, std::hypot(tuning_spread, tuning_spread, drift_spread));
  if (std::isnan(sampled.low)) {
    return sampled;
  }
  const Levels own_levels(cell);
  const Levels other_levels(reference);
  const double centre = other_levels.middle - own_levels.middle;
  const double half = std::log(sampled.high / sampled.value);
  const double down = std::hypot(half, other_levels.below + own_levels.above);
  const double up = std::hypot(half, other_levels.above + own_levels.below);
  return {sampled.value, std::min(sampled.low, std::exp(centre - down)),
          std::max(sampled.high, std::exp(centre + up))};
}

double load_factor(double cell_wait, double reference_wait) {
  constexpr double most_wait = 0.9;
  // A wait costs more than its own length, since caches go cold.
  constexpr double knock_on = 1.5;
  return std::pow((1 - std::min(reference_wait, most_wait)) / (1 - std::min(cell_wait, most_wait)),
                  knock_on);
}

Speedup allow_for_load(Speedup speedup, double cell_wait, double reference_wait) {
  const double factor = load_factor(cell_wait, reference_wait);
  (factor > 1 ? speedup.high : speedup.low) *= factor;
  return speedup;
}

Speedup stated_as(const Speedup& speedup, double value) {
  return std::isnan(speedup.low)
             ? Speedup{value}
             : Speedup{value, std::min(speedup.low, value), std::max(speedup.high, value)};
}

Verdict verdict_of(const Speedup& speedup, double margin) {
  const double above = 1 + margin;
  const double below = 1 / above;
  return speedup.low > above                             ? Verdict::faster
         : speedup.high < below                          ? Verdict::slower
         : speedup.low >= below && speedup.high <= above ? Verdict::same
                                                         : Verdict::inconclusive;
}

bool is_settled(const std::vector<const Rounds*>& cells, double tolerance) {
  return std::ranges::all_of(cells, [&](const Rounds* cell) {
    const Estimate estimate = cells.size() == 1 ? log_time(*cell) : log_ratio(*cell, *cells[0]);
    return cell->size() >= least_to_settle && estimate.half_width() <= tolerance;
  });
}

} // namespace bh::host
