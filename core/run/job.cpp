#include "run/job.hpp"

#include "results/cell_record.hpp"
#include "results/json.hpp"
#include "run/timing.hpp"
#include "run/training.hpp"
#include "verify/group_check.hpp"
#include "verify/step_check.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

struct Wrong : std::runtime_error {
  using runtime_error::runtime_error;
};

struct Reference {
  explicit Reference(const Job& job)
      : device(job.cpu_plugin, 0), backend(device, {job.reference_plugin}) {}

  OpenDevice device;
  OpenBackend backend;
};

/// One cell from start to end. It writes each result to `record` as soon as it has it.
class CellRun {
public:
  CellRun(const Job& job, Progress& progress, Json& record)
      : job_(job), settings_(job.cell.settings), progress_(progress), record_(record),
        device_(job.cell.plugins.at("device"), job.device_index),
        backend_(device_, plugin_use(job.cell, settings_.backend)) {
    record_["device"] = device_.describe();
    record_["libraries"] = backend_.describe();
    if (settings_.verify) {
      reference_ = std::make_unique<Reference>(job);
      groups_ = std::make_unique<GroupChecker>(backend_, reference_->backend);
    }
  }

  void run() {
    Executor executor(backend_, workload_of(settings_), load_dataset(job_.cell));
    progress_.update("compiling and tuning", 0, 0);
    Trainer trainer(executor, trainer_setup(job_.cell));
    record_plan(record_, trainer);
    if (settings_.verify) {
      check_groups(executor.full_plan());
      check_whole_steps(trainer);
    }
    record_timing(record_, trainer, time_steps(trainer, settings_.measure, progress_));
    if (settings_.epochs > 0) {
      run_training(trainer);
    }
  }

private:
  void check_groups(const BatchPlan& plan) {
    groups_->check_plan(plan.plan, progress_);
    record_["verification"]["oracle"] = "reference (fp64)";
    record_["verification"]["groups_checked"] = groups_->checked();
    record_["verification"]["group"] = to_json(groups_->worst());
    if (!groups_->worst().passed()) {
      throw Wrong(groups_->worst().text());
    }
  }

  void check_whole_steps(Trainer& trainer) {
    progress_.update("checking whole steps", 0, 0);
    const Oracle oracle = read_oracle(job_.oracle_file, trainer.executor().full_plan().network);
    StepFindings findings = check_steps(trainer, oracle);
    if (findings.fault() == &findings.gradient && std::isfinite(findings.gradient.error)) {
      // The network may be one whose gradients no implementation gets closer than that.
      const double noise = rounding_noise(reference_->backend, trainer.executor().workload(),
                                          load_dataset(job_.cell), oracle, progress_);
      record_["verification"]["rounding_noise"] = noise;
      const double allowance = allowance_for(noise, settings_.precision == "fp32");
      if (allowance > findings.gradient.tolerance) {
        findings = check_steps(trainer, oracle, allowance);
      }
    }
    record_["verification"].update({{"loss", to_json(findings.loss)},
                                    {"gradient", to_json(findings.gradient)},
                                    {"statistics", to_json(findings.statistics)},
                                    {"update", to_json(findings.update)}});
    if (const Finding* fault = findings.fault()) {
      throw Wrong(fault->text());
    }
    record_["verified"] = true;
  }

  void run_training(Trainer& trainer) {
    const TrainingSetup setup{settings_.epochs, settings_.schedule == "cosine",
                              settings_.eval_batch};
    progress_.update("preparing to train", 0, 0);
    for (const BatchPlan* plan : prepare_training(trainer, setup)) {
      if (settings_.verify) {
        check_groups(*plan);
      }
    }
    train(trainer, setup, progress_, [&](const Epoch& epoch) {
      record_epoch(record_, epoch);
      progress_.note(fmt::format("epoch {}/{}: loss {:.3f}, {}test accuracy {:.1f}%, {:.1f} s",
                                 record_["epochs"].size(), setup.epochs, epoch.train.loss,
                                 job_.cell.data_folder.empty() ? "synthetic " : "",
                                 100 * epoch.test.accuracy, epoch.train_seconds));
    });
  }

  const Job& job_;
  const Settings& settings_;
  Progress& progress_;
  Json& record_;
  OpenDevice device_;
  OpenBackend backend_;
  std::unique_ptr<Reference> reference_;
  std::unique_ptr<GroupChecker> groups_;
};

} // namespace

Json run_job(const Job& job, Progress& progress) {
  Json record = Json::object();
  const auto end = [&](const char* status, const std::string& reason) {
    record["status"] = status;
    record["reason"] = reason;
  };
  try {
    if (job.oracle_only) {
      const Reference reference(job);
      write_oracle(compute_oracle(reference.backend, workload_of(job.cell.settings),
                                  load_dataset(job.cell), progress),
                   job.oracle_file);
    } else {
      CellRun(job, progress, record).run();
    }
    end("ok", "");
  } catch (const Wrong& wrong) {
    record["verified"] = false;
    end("wrong", wrong.what());
  } catch (const Error& error) {
    end(error.status() == BH_UNSUPPORTED     ? "unsupported"
        : error.status() == BH_OUT_OF_MEMORY ? "out_of_memory"
                                             : "failed",
        error.what());
  } catch (const std::bad_alloc&) {
    end("out_of_memory", "out of host memory");
  } catch (const std::exception& error) {
    end("failed", error.what());
  }
  return record;
}

} // namespace bh::host
