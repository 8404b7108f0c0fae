#include "run/job.hpp"

#include "results/cell_record.hpp"
#include "results/json.hpp"
#include "run/cell_run.hpp"
#include "run/predict.hpp"

namespace bh::host {
namespace {

class LocalWorker final : public Worker {
public:
  LocalWorker(Job job, Progress& progress)
      : job_(std::move(job)), progress_(progress), record_(describe_cell(job_.cell)) {}

  Json ask(const Json& order) override {
    const auto end = [&](const char* status, const std::string& reason) {
      record_["status"] = status;
      record_["reason"] = reason;
    };
    try {
      if (job_.oracle_only) {
        make_oracle(job_, progress_);
      } else if (!job_.prediction.empty()) {
        predict(job_);
      } else if (order["do"] == "prepare") {
        return {{"memory", run_.emplace(job_, progress_, record_).prepare()}};
      } else if (order["do"] == "round") {
        return run_.value().run_round(order["company"]);
      } else {
        run_.value().finish(order["ceilings"]);
      }
      end("ok", "");
    } catch (const Wrong& wrong) {
      record_["verified"] = false;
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
  Job job_;
  Progress& progress_;
  Json record_;
  std::optional<CellRun> run_;
};

} // namespace

std::unique_ptr<Worker> start_here(const Job& job, Progress& progress) {
  return std::make_unique<LocalWorker>(job, progress);
}

Json outcome_of(const Error& error) {
  return {{"status", error.status() == BH_UNSUPPORTED     ? "unsupported"
                     : error.status() == BH_OUT_OF_MEMORY ? "out_of_memory"
                                                          : "failed"},
          {"reason", error.what()}};
}

} // namespace bh::host
