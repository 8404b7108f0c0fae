// A cell's parts, put together in this process.
#pragma once

#include "step/trainer.hpp"
#include "step/training.hpp"
#include "support/errors.hpp"
#include "support/support.hpp"
#include "verify/oracle.hpp"

namespace bh::host::test {

/// The backend that this run of backend_tests is about.
const std::string& tested_backend();
/// How many to run, if there are `usual` unless the command line asks for more.
std::uint64_t seeded_cases(std::uint64_t usual);

struct OpenCell {
  explicit OpenCell(Cell resolved)
      : cell(std::move(resolved)), device(cell.plugins.at("device"), 0),
        backend(device, plugin_spec(cell, cell.settings.backend), rest_spec(cell)) {}

  Cell cell;
  OpenDevice device;
  OpenBackend backend;
};

/// A cell of tests/data/small_resnet.yaml, changed as by --set.
inline Cell small_cell(const std::string& backend, const Names& sets = {}) {
  return expand_text("model: \"" + data_file("small_resnet.yaml") + "\"\nbackend: " + backend +
                         "\nbatch: 8\noptimizer: {name: sgd, lr: 0.1, momentum: 0.9}",
                     sets)
      .cells.at(0);
}

/// `reference`, on the CPU.
struct CpuOracle {
  Cell cell = small_cell("reference");
  OpenDevice device{cell.plugins.at("device"), 0};
  Oracle oracle{device, cell.plugins.at("backend")};
};

inline auto has_graphs() {
  return boost::unit_test::precondition([](auto) {
    boost::test_tools::assertion_result result(small_cell(tested_backend()).device == "cuda");
    result.message() << "only for the GPU backends";
    return result;
  });
}

/// The cell's synthetic data, cut to so many training images and 50 test images.
inline Dataset small_data(const Cell& cell, int images = 203) {
  Dataset data = load_dataset(cell);
  data.train.keep_first(images);
  data.test.keep_first(50);
  return data;
}

struct Rig : OpenCell {
  explicit Rig(const Names& sets = {}, int images = 203,
               const Communicator& comm = Communicator::alone())
      : OpenCell(small_cell(tested_backend(), sets)),
        executor(backend, workload_of(cell.settings, comm), small_data(cell, images)),
        trainer(executor, cell) {
    trainer.restart();
  }

  void run_steps(int count) {
    for (int i = 0; i < count; ++i) {
      trainer.step(trainer.full_step());
    }
  }

  /// Three epochs under a cosine, each with a smaller last batch.
  std::vector<Epoch> train_briefly() {
    const TrainingSetup setup{3, true, 16};
    std::vector<Epoch> epochs;
    Progress silent;
    prepare_training(trainer, setup);
    train(trainer, setup, silent, [&](const Epoch& epoch) { epochs.push_back(epoch); });
    return epochs;
  }

  void set_scale(float scale) const {
    executor.edit_state([=](bh_step_state& state) { state.loss_scale = scale; });
  }

  /// All parameters, or all of what `read` gives for them, end to end.
  Values parameters(Values (ModelState::*read)(std::size_t) const = &ModelState::value) {
    Values all;
    const std::vector<Variable>& variables = executor.full_plan().network.variables;
    for (std::size_t i = 0; i < variables.size(); ++i) {
      const Values values = variables[i].trainable() ? (executor.model().*read)(i) : Values();
      all.insert(all.end(), values.begin(), values.end());
    }
    return all;
  }

  Executor executor;
  Trainer trainer;
};

} // namespace bh::host::test
