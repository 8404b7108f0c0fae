// Training for whole epochs, with an evaluation after each.
#pragma once

#include "base/json_fields.hpp"
#include "base/progress.hpp"
#include "step/trainer.hpp"

namespace bh::host {

struct Score {
  double loss = 0;
  std::optional<double> accuracy; ///< Over all the labels, if the loss has any.
};

/// A part of an epoch.
struct CurvePoint {
  double progress = 0; ///< The share of the epoch that is done at its end.
  double loss = 0;
  double loss_scale = 0;
  BH_FIELDS(progress, nullable(loss), nullable(loss_scale))
};

struct Epoch {
  double learning_rate = 0; ///< Of its first step, in the first group.
  std::int64_t steps = 0;
  std::int64_t test_batches = 0;
  double train_seconds = 0;
  Score train;
  Score test;
  double loss_scale = 0;
  std::uint64_t skipped_steps = 0; ///< Since training began.
  std::vector<CurvePoint> curve;
};

struct TrainingSetup {
  std::int64_t epochs = 1;
  bool cosine = false; ///< By epoch. A recipe that is not plain follows its own schedules instead.
  std::int64_t eval_batch = 100;
  bool times_final_test = false; ///< It then counts in the last epoch's `train_seconds`.
  /// Sets the weights that start from the data. The seconds that it returns count as training.
  std::function<double(StepRunner&)> initialise = {};
};

/// The batches that cover `samples` once; the last may be smaller.
Batches batches_over(std::int64_t samples, std::int64_t batch);

/// The updates of one epoch.
std::vector<Batches> steps_of_epoch(const StepRunner& runner);
/// The sizes that the batches of the test set have.
std::set<std::int64_t> test_batch_sizes(const StepRunner& runner, const TrainingSetup& setup);

/// Prepares the plans that training needs besides the full batch's.
void prepare_training(Trainer& trainer, const TrainingSetup& setup);

/// Restarts the model and trains it; a Trainer, after prepare_training. Throws if it diverges.
void train(StepRunner& runner, const TrainingSetup& setup, Progress& progress,
           const std::function<void(const Epoch&)>& on_epoch);

} // namespace bh::host
