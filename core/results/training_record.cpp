#include "base/summary.hpp"
#include "results/cell_record.hpp"

namespace bh::host {

void record_epoch(CellResult& result, std::int64_t seed, const Epoch& epoch) {
  const double target =
      json_number(entry_of(result.settings, "target_accuracy")).value_or(HUGE_VAL);
  if (result.seeds.empty() || result.seeds.back().seed != seed) {
    result.seeds.push_back({seed});
  }
  SeedResult& own = result.seeds.back();
  own.train_seconds += epoch.train_seconds;
  own.test_accuracy = own.accuracy_by_epoch.emplace_back(epoch.test.accuracy);
  if (epoch.test.accuracy >= target && !own.seconds_to_target) {
    own.seconds_to_target = own.train_seconds;
  }
  if (result.seeds.size() == 1) {
    result.epochs.push_back({epoch.learning_rate, epoch.steps, epoch.test_batches,
                             epoch.train_seconds, epoch.train.loss, epoch.train.accuracy,
                             epoch.test.loss, epoch.test.accuracy, epoch.loss_scale,
                             epoch.skipped_steps, epoch.curve});
    result.loss = epoch.train.loss;
    result.loss_scale = epoch.loss_scale;
    result.skipped_steps = epoch.skipped_steps;
  }
  // A mean over only the seeds that have a figure would be biased, so all must have it.
  const auto summarise = [&](auto figure, std::optional<double>& average,
                             std::optional<double>& spread) {
    std::vector<double> values;
    for (const SeedResult& one : result.seeds) {
      if (const std::optional<double> value = one.*figure) {
        values.push_back(*value);
      }
    }
    const bool all = values.size() == result.seeds.size();
    average = all ? std::optional(mean(values)) : std::nullopt;
    spread = all && values.size() > 1 ? std::optional(standard_deviation(values)) : std::nullopt;
  };
  summarise(&SeedResult::test_accuracy, result.test_accuracy, result.test_accuracy_spread);
  summarise(&SeedResult::train_seconds, result.train_seconds, result.train_seconds_spread);
  summarise(&SeedResult::seconds_to_target, result.seconds_to_target,
            result.seconds_to_target_spread);
}

} // namespace bh::host
