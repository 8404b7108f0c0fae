#include "sweep/job.hpp"

#include "results/cell_record.hpp"
#include "sweep/model_run.hpp"
#include "sweep/module_check.hpp"
#include "sweep/op_run.hpp"
#include "sweep/predict.hpp"

namespace bh::host {
namespace {

class LocalWorker final : public Worker {
public:
  LocalWorker(Job job, const Communicator* comm, Progress& progress)
      : job_(std::move(job)), comm_(comm), progress_(progress), result_(describe_cell(job_.cell)) {}

  Reply ask(const Request& request) override {
    Failure ending{CellStatus::ok, ""};
    try {
      if (std::optional<Reply> reply = handle(request)) {
        return std::move(*reply);
      }
    } catch (const VerificationError& wrong) {
      run_->record_checks();
      run_.reset();
      discard_timing();
      ending = {CellStatus::wrong, wrong.what()};
    } catch (const Error& error) {
      ending = failure_of(error);
    } catch (const std::bad_alloc&) {
      ending = {CellStatus::out_of_memory, "out of host memory"};
    } catch (const std::exception& error) {
      ending = {CellStatus::failed, error.what()};
    }
    if (run_) {
      run_->record_checks();
    }
    run_.reset();
    return Finished{ended(result_, ending)};
  }

private:
  /// Empty once the job is done.
  std::optional<Reply> handle(const Request& request) {
    if (std::holds_alternative<Prepare>(request) && !job_.cell.settings.op.is_given()) {
      require_true_import(job_.cell.settings);
    }
    try {
      if (!job_.prediction.empty()) {
        predict(job_);
      } else if (const auto* round = std::get_if<RunRound>(&request)) {
        return run_->run_round(round->own_processes);
      } else if (const auto* finish = std::get_if<Finish>(&request)) {
        run_->finish(finish->ceilings);
      } else {
        run_ = start_run();
        const Prepared memory = run_->prepare();
        untimed_ = result_;
        return memory;
      }
    } catch (const Diverged&) {
      run_->look_for_fault();
      throw;
    }
    return std::nullopt;
  }

  std::unique_ptr<CellRun> start_run() {
    if (job_.cell.settings.op.is_given()) {
      return std::make_unique<OpRun>(job_, comm(), progress_, result_);
    }
    return std::make_unique<ModelRun>(job_, comm(), progress_, result_);
  }

  /// A cell that turns out wrong keeps no figure of its timing or its training.
  void discard_timing() {
    if (untimed_) {
      untimed_->verification = result_.verification;
      result_ = *untimed_;
    }
  }

  const Communicator& comm() {
    return comm_ != nullptr ? *comm_
           : job_.cell.settings.has_collective()
               ? own_comm_.emplace(job_.cell.plugins.at("collective"))
               : Communicator::alone();
  }

  Job job_;
  const Communicator* comm_;
  std::optional<Communicator> own_comm_; // Of one rank, with --in-process.
  Progress& progress_;
  CellResult result_;
  std::optional<CellResult> untimed_; // The result before the first round.
  std::unique_ptr<CellRun> run_;
};

} // namespace

std::unique_ptr<Worker> start_here(const Job& job, Progress& progress, const Communicator* comm) {
  return std::make_unique<LocalWorker>(job, comm, progress);
}

Failure failure_of(const Error& error) {
  return {error.status() == BH_UNSUPPORTED     ? CellStatus::unsupported
          : error.status() == BH_OUT_OF_MEMORY ? CellStatus::out_of_memory
                                               : CellStatus::failed,
          error.what()};
}

CellResult ended(CellResult result, const Failure& failure) {
  result.status = failure.status;
  result.reason = failure.reason;
  return result;
}

} // namespace bh::host
