#include "run/job.hpp"

#include "results/cell_record.hpp"
#include "results/json.hpp"
#include "run/cell_run.hpp"
#include "run/predict.hpp"

namespace bh::host {
namespace {

class LocalWorker final : public Worker {
public:
  LocalWorker(Job job, const Team* team, Progress& progress)
      : job_(std::move(job)), team_(team), progress_(progress), record_(describe_cell(job_.cell)) {}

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
    } catch (const Wrong& wrong) {
      record_ = untimed(record_);
      end("wrong", wrong.what());
    } catch (const Error& error) {
      record_.update(outcome_of(error));
    } catch (const std::bad_alloc&) {
      end("out_of_memory", "out of host memory");
    } catch (const std::exception& error) {
      end("failed", error.what());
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
        const Json memory = run_.emplace(job_, team(), progress_, record_).prepare();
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

  const Team& team() {
    return team_ != nullptr ? *team_
           : job_.cell.settings.has_collective()
               ? own_team_.emplace(job_.cell.plugins.at("collective"))
               : Team::alone();
  }

  Job job_;
  const Team* team_;
  std::optional<Team> own_team_; // Of one rank, with --in-process.
  Progress& progress_;
  Json record_;
  Json prepared_; // The record before the first round.
  std::optional<CellRun> run_;
};

} // namespace

std::unique_ptr<Worker> start_here(const Job& job, Progress& progress) {
  return std::make_unique<LocalWorker>(job, nullptr, progress);
}

std::unique_ptr<Worker> start_as_rank(const Job& job, const Team& team, Progress& progress) {
  return std::make_unique<LocalWorker>(job, &team, progress);
}

Json outcome_of(const Error& error) {
  return {{"status", error.status() == BH_UNSUPPORTED     ? "unsupported"
                     : error.status() == BH_OUT_OF_MEMORY ? "out_of_memory"
                                                          : "failed"},
          {"reason", error.what()}};
}

} // namespace bh::host
