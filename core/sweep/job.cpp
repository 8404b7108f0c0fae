#include "sweep/job.hpp"

#include "base/json.hpp"
#include "results/cell_record.hpp"
#include "sweep/cell_run.hpp"
#include "sweep/predict.hpp"

namespace bh::host {
namespace {

class LocalWorker final : public Worker {
public:
  LocalWorker(Job job, const Communicator* comm, Progress& progress)
      : job_(std::move(job)), comm_(comm), progress_(progress), record_(describe_cell(job_.cell)) {}

  Json ask(const Json& order) override {
    const auto end = [&](const char* status, const std::string& reason) {
      record_["status"] = status;
      record_["reason"] = reason;
    };
    try {
      if (Json answer = obey(order); !answer.is_null()) {
        return answer;
      }
      end("ok", "");
    } catch (const VerificationError& wrong) {
      run_.value().record_checks();
      record_ = untimed(record_);
      run_.reset();
      end("wrong", wrong.what());
    } catch (const Error& error) {
      record_.update(outcome_of(error));
    } catch (const std::bad_alloc&) {
      end("out_of_memory", "out of host memory");
    } catch (const std::exception& error) {
      end("failed", error.what());
    }
    if (run_) {
      run_->record_checks();
    }
    run_.reset();
    return {{"record", record_}};
  }

private:
  /// Null once the job is done.
  Json obey(const Json& order) {
    try {
      if (!job_.prediction.empty()) {
        predict(job_);
      } else if (order["do"] == "prepare") {
        const Json memory = run_.emplace(job_, comm(), progress_, record_).prepare();
        prepared_ = record_;
        return {{"memory", memory}};
      } else if (order["do"] == "round") {
        return run_.value().run_round(order["company"]);
      } else {
        run_.value().finish(order["ceilings"]);
      }
    } catch (const Diverged&) {
      run_.value().look_for_fault();
      throw;
    }
    return nullptr;
  }

  /// A cell that turns out wrong keeps no figure of its timing or its training.
  Json untimed(const Json& record) const {
    Json kept = prepared_.is_null() ? record : prepared_;
    kept["verification"] = record["verification"];
    return kept;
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
  Json record_;
  Json prepared_; // The record before the first round.
  std::optional<CellRun> run_;
};

} // namespace

std::unique_ptr<Worker> start_here(const Job& job, Progress& progress) {
  return std::make_unique<LocalWorker>(job, nullptr, progress);
}

std::unique_ptr<Worker> start_as_rank(const Job& job, const Communicator& comm,
                                      Progress& progress) {
  return std::make_unique<LocalWorker>(job, &comm, progress);
}

Json outcome_of(const Error& error) {
  return {{"status", error.status() == BH_UNSUPPORTED     ? "unsupported"
                     : error.status() == BH_OUT_OF_MEMORY ? "out_of_memory"
                                                          : "failed"},
          {"reason", error.what()}};
}

} // namespace bh::host
