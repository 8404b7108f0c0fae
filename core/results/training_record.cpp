#include "results/training_record.hpp"

#include "base/json.hpp"
#include "base/summary.hpp"

namespace bh::host {
namespace {

Json to_json(const Epoch& epoch) {
  Json curve = Json::array();
  for (const CurvePoint& point : epoch.curve) {
    curve.push_back(
        {{"progress", point.progress}, {"loss", point.loss}, {"loss_scale", point.loss_scale}});
  }
  return {{"learning_rate", epoch.learning_rate},
          {"steps", epoch.steps},
          {"test_batches", epoch.test_batches},
          {"train_seconds", epoch.train_seconds},
          {"train_loss", epoch.train.loss},
          {"train_accuracy", epoch.train.accuracy},
          {"test_loss", epoch.test.loss},
          {"test_accuracy", epoch.test.accuracy},
          {"loss_scale", epoch.loss_scale},
          {"skipped_steps", epoch.skipped_steps},
          {"curve", curve}};
}

/// Sets `key` to its mean over the seeds, with the spread if there are several. A mean over just
/// those that have it would flatter the cell, so all must.
void sum_up(Json& record, const std::string& key) {
  std::vector<double> values;
  for (const Json& seed : record["seeds"]) {
    if (seed.contains(key)) {
      values.push_back(seed[key]);
    }
  }
  if (values.size() < record["seeds"].size()) {
    record.erase(key);
    record.erase(key + "_spread");
    return;
  }
  record[key] = mean(values);
  if (values.size() > 1) {
    record[key + "_spread"] = standard_deviation(values);
  }
}

} // namespace

void record_epoch(Json& record, std::int64_t seed, const Epoch& epoch) {
  const double target = record["settings"].value("target_accuracy", HUGE_VAL);
  Json& seeds = record["seeds"];
  if (seeds.empty() || seeds.back()["seed"] != seed) {
    seeds.push_back({{"seed", seed}, {"train_seconds", 0.0}});
  }
  Json& own = seeds.back();
  const double seconds = own["train_seconds"].get<double>() + epoch.train_seconds;
  own["train_seconds"] = seconds;
  own["test_accuracy"] = epoch.test.accuracy;
  own["accuracy_by_epoch"].push_back(epoch.test.accuracy);
  if (epoch.test.accuracy >= target && !own.contains("seconds_to_target")) {
    own["seconds_to_target"] = seconds;
  }
  if (seeds.size() == 1) {
    record["epochs"].push_back(to_json(epoch));
    record["loss"] = epoch.train.loss;
    record["loss_scale"] = epoch.loss_scale;
    record["skipped_steps"] = epoch.skipped_steps;
  }
  for (const char* key : {"test_accuracy", "train_seconds", "seconds_to_target"}) {
    sum_up(record, key);
  }
}

} // namespace bh::host
