// The mathematics of a cell: all that decides its numbers, apart from the optimizer.
#pragma once

#include "data/dataset.hpp"
#include "loader/communicator.hpp"
#include "scenario/resolve.hpp"

namespace bh::host {

enum class Task : std::uint8_t { train, forward_backward, forward, inference };

/// What a network is for: the task's own step, or scoring the test set after an epoch.
enum class Mode : std::uint8_t { step, evaluation };

/// The sizes of the batches that make one update.
using Batches = std::vector<std::int64_t>;

/// How many batches of the size `batch` would make the same update as `batches`.
double parts_of(const Batches& batches, std::int64_t batch);

struct Workload {
  Model model;
  Shape input;              ///< The first, of a full batch.
  std::int64_t classes = 0; ///< 0 where it means nothing.
  AmpPolicy amp = {};
  Task task = Task::train;
  Loss loss = Loss::cross_entropy;
  bool input_grad = false;
  std::uint32_t compile_flags = 0;
  std::int64_t accumulate_steps = 1;
  std::uint64_t seed = 0;
  Augment augment = {};
  std::int64_t test_views = 1;
  bool takes_values = false; ///< Its images come as floats, in a column.
  std::optional<double> resident_mib = {};
  /// Each rank runs a batch of its own: they lie one after another in the sequence of samples.
  const Communicator* comm = &Communicator::alone();
  Selection freeze = {};
  double label_smoothing = 0; ///< Not in evaluation.
  bool sums_loss = false;     ///< Gradients are of the sum over an update's labels, on all ranks.

  bool has_backward() const { return task <= Task::forward_backward; }

  /// How batches are drawn: all of a request but its data, its type and where it goes.
  bh_batch_request batch_request(std::int64_t batch, Mode mode) const;
  /// With the data too, in host memory.
  bh_batch_request batch_request(std::int64_t batch, Mode mode, const Dataset& data) const;
  /// In fp32, without a loss. The tensors of `network` begin with its own.
  Network forward(std::int64_t batch, Mode mode = Mode::step) const;
  /// With its types and, where the use has them, its loss and backward nodes. Without a loss, its
  /// outputs leave the graph. The batch is one of `parts` as large that make an update: a whole
  /// number, unless an epoch ends there. 0 stands for `accumulate_steps`.
  Network network(std::int64_t batch, Mode mode = Mode::step, double parts = 0) const;
};

/// `settings` must be resolved.
Workload workload_of(const Settings& settings, const Communicator& comm = Communicator::alone());
Dataset load_dataset(const Cell& cell);

} // namespace bh::host
