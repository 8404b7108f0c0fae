#include "run/job.hpp"

#include "profile/tables.hpp"
#include "results/cell_record.hpp"
#include "results/json.hpp"
#include "run/verifier.hpp"

#include <fmt/format.h>

#include <chrono>

namespace bh::host {
namespace {

using Clock = std::chrono::steady_clock;

/// One cell from start to end. It writes each result to `record` as soon as it has it.
class CellRun {
public:
  CellRun(const Job& job, Progress& progress, Json& record)
      : job_(job), settings_(job.cell.settings), progress_(progress), record_(record),
        device_(job.cell.plugins.at("device"), job.device_index),
        backend_(device_, plugin_use(job.cell, settings_.backend)) {
    record_["device"] = device_.describe();
    record_["libraries"] = backend_.describe();
  }

  void run() {
    Executor executor(backend_, workload_of(settings_), load_dataset(job_.cell));
    progress_.update("compiling and tuning", 0, 0);
    Trainer trainer(executor, trainer_setup(job_.cell));
    record_plan(record_, trainer);
    Clock::duration setup = Clock::now() - started_;
    if (settings_.verify) {
      verifier_.emplace(job_, backend_, progress_, record_).check_groups(executor.full_plan());
      verifier_->check_whole_steps(trainer);
    }
    const Clock::time_point verified = Clock::now();
    trainer.restart();
    setup += Clock::now() - verified;
    record_["setup_seconds"] = std::chrono::duration<double>(setup).count();

    const Timing timing = time_steps(trainer, settings_.measure, progress_);
    record_timing(record_, trainer, timing);
    if (executor.workload().task == Task::inference) {
      record_latencies(record_, time_latencies(trainer, settings_.measure, progress_));
    }
    progress_.update("timing the phases", 0, 0);
    record_phases(record_, time_phases(trainer, timing.median()));
    if (settings_.epochs > 0) {
      run_training(trainer);
    }
    if (settings_.conv_layers) {
      run_conv_layers(executor);
    }
    if (settings_.profile) {
      run_profile(trainer, timing.median() < 300 ? 3 : 1);
    }
  }

private:
  /// The library backend's, so that all backends on a device are held to the same ones.
  const Ceilings& ceilings(const Workload& workload) {
    const auto measure = [&](const OpenBackend& backend) {
      return measure_ceilings(backend, workload.amp.dtype,
                              job_.cell.device != "cpu" ? workload.compile_flags : 0);
    };
    if (!ceilings_) {
      ceilings_ = job_.helpers.library.empty() ? measure(backend_)
                                               : measure({device_, job_.helpers.library_use()});
    }
    return *ceilings_;
  }

  void run_conv_layers(Executor& executor) {
    const CompiledPlan& plan = executor.full_plan().plan;
    std::vector<ConvLayer> layers = distinct_convolutions(plan.graph());
    for (std::size_t i = 0; i < layers.size(); ++i) {
      progress_.update("timing the convolutions", static_cast<double>(i),
                       static_cast<double>(layers.size()));
      time_alone(backend_, plan, layers[i]);
      if (verifier_) {
        verifier_->check_alone(plan, layers[i].node, layers[i].engine);
      }
    }
    record_conv_layers(record_, layers, ceilings(executor.workload()));
  }

  /// Comes last, because a profiler may slow down all that follows it.
  void run_profile(Trainer& trainer, int steps) {
    progress_.update("profiling", 0, 0);
    const Helpers& helpers = job_.helpers;
    const Ceilings& limits = ceilings(trainer.executor().workload());
    std::optional<OpenProfiler> profiler;
    if (!helpers.profiler.empty()) {
      profiler.emplace(device_, helpers.profiler);
    }
    Recording recording = record_steps(trainer, profiler ? &*profiler : nullptr, steps);
    if (!profiler && job_.cell.device != "cpu") {
      recording.why_not = "no profiler plugin can run here (bench-host list plugins says why)";
    }
    const CompiledPlan& plan = trainer.executor().full_plan().plan;
    record_["profile"] = profile_tables(recording, plan, limits);
    record_["profile"]["trace"] = to_line(chrome_trace(recording, plan));
  }

  void run_training(Trainer& trainer) {
    const TrainingSetup setup{settings_.epochs, settings_.schedule == "cosine",
                              settings_.eval_batch};
    progress_.update("preparing to train", 0, 0);
    for (const BatchPlan* plan : prepare_training(trainer, setup)) {
      if (verifier_) {
        verifier_->check_groups(*plan);
      }
    }
    train(trainer, setup, progress_, [&](const Epoch& epoch) {
      record_epoch(record_, epoch);
      progress_.note(fmt::format("epoch {}/{}: loss {:.3f}, {}test accuracy {:.1f}%, {:.1f} s",
                                 record_["epochs"].size(), setup.epochs, epoch.train.loss,
                                 job_.cell.data_path.empty() ? "synthetic " : "",
                                 100 * epoch.test.accuracy, epoch.train_seconds));
    });
  }

  const Job& job_;
  const Settings& settings_;
  Progress& progress_;
  Json& record_;
  Clock::time_point started_ = Clock::now();
  OpenDevice device_;
  OpenBackend backend_;
  std::optional<Verifier> verifier_;
  std::optional<Ceilings> ceilings_;
};

} // namespace

Json outcome_of(const Error& error) {
  return {{"status", error.status() == BH_UNSUPPORTED     ? "unsupported"
                     : error.status() == BH_OUT_OF_MEMORY ? "out_of_memory"
                                                          : "failed"},
          {"reason", error.what()}};
}

Json run_job(const Job& job, Progress& progress) {
  Json record = Json::object();
  const auto end = [&](const char* status, const std::string& reason) {
    record["status"] = status;
    record["reason"] = reason;
  };
  try {
    if (job.oracle_only) {
      make_oracle(job, progress);
    } else {
      CellRun(job, progress, record).run();
    }
    end("ok", "");
  } catch (const Wrong& wrong) {
    record["verified"] = false;
    end("wrong", wrong.what());
  } catch (const Error& error) {
    record.update(outcome_of(error));
  } catch (const std::bad_alloc&) {
    end("out_of_memory", "out of host memory");
  } catch (const std::exception& error) {
    end("failed", error.what());
  }
  return record;
}

} // namespace bh::host
