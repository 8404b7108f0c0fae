#include "run/sweep.hpp"

#include "report/profile_text.hpp"
#include "results/cell_record.hpp"
#include "results/json.hpp"
#include "run/job.hpp"

#include <fmt/format.h>

#include <cstdio>

namespace bh::host {
namespace {

/// Cells that agree on these share their oracles.
std::string oracle_key(const Cell& cell) {
  const Json settings = to_json(cell.settings);
  std::string key = cell.settings.data.name + cell.data_path;
  for (const char* name : {"task", "loss", "input_grad", "model", "batch", "input", "classes",
                           "augment", "accumulate_steps", "seed"}) {
    key += settings.at(name).dump();
  }
  return key;
}

/// A file without a name, which workers inherit. Nothing stays behind, however the run ends.
struct SharedOracle {
  struct Closer {
    void operator()(std::FILE* open) const { std::fclose(open); }
  };

  std::unique_ptr<std::FILE, Closer> file;
  Json outcome;

  std::string path() const { return fmt::format("/proc/self/fd/{}", fileno(file.get())); }
};

/// Moves the trace out of the record into a file, and writes the whole tables beside it.
void save_profile(Json& record, std::size_t number, const Results& results) {
  Json& profile = record["profile"];
  const std::string stem = fmt::format("profile/{}", number);
  results.attach(stem + ".trace.json", profile["trace"]);
  profile["trace"] = stem + ".trace.json";
  profile["text"] = stem + ".txt";
  results.attach(stem + ".txt", render_profile(record, Detail::whole));
}

class Sweep {
public:
  Sweep(const Catalog& catalog, const SweepOptions& options, Console& console)
      : catalog_(catalog), options_(options), console_(console) {}

  void run(const std::vector<Cell>& cells, Results& results) {
    for (const Cell& cell : cells) {
      ++users_[oracle_key(cell)];
    }
    for (std::size_t i = 0; i < cells.size(); ++i) {
      console_.begin_cell(i, cells.size(), cells[i].id);
      const std::string key = oracle_key(cells[i]);
      Json record = describe_cell(cells[i]);
      record.update(run_cell(cells[i], oracles_[key]));
      if (--users_[key] == 0) {
        oracles_.erase(key);
      }
      console_.end_cell(record);
      if (record.contains("profile")) {
        save_profile(record, i + 1, results);
      }
      results.add(std::move(record), cells[i].preferred_baseline);
    }
  }

private:
  /// By the file of the backend that computed each.
  using Oracles = std::map<std::string, SharedOracle>;

  Json run_cell(const Cell& cell, Oracles& oracles) {
    if (!cell.obstacle.empty()) {
      return {{"status", "unsupported"}, {"reason", cell.obstacle}};
    }
    Job job{.cell = cell, .device_index = cell.device == "cpu" ? 0 : options_.gpu_index};
    try {
      job.helpers = find_helpers(catalog_, cell);
    } catch (const Error& error) {
      return outcome_of(error);
    }
    if (cell.settings.verify) {
      SharedOracle& oracle =
          oracles[job.helpers.fp32_oracle ? job.helpers.library : job.helpers.reference];
      if (oracle.outcome.is_null()) {
        compute(oracle, job);
      }
      if (oracle.outcome["status"] != "ok") {
        return oracle.outcome;
      }
      job.oracle_file = oracle.path();
    }
    return dispatch(job);
  }

  void compute(SharedOracle& oracle, Job job) {
    oracle.file.reset(std::tmpfile());
    if (oracle.file == nullptr) {
      throw std::system_error(errno, std::generic_category(), "cannot make a temporary file");
    }
    job.oracle_only = true;
    job.oracle_file = oracle.path();
    oracle.outcome = dispatch(job);
    oracle.outcome["reason"] = "the oracle could not be computed (verify: false does without): " +
                               oracle.outcome["reason"].get<std::string>();
  }

  Json dispatch(const Job& job) {
    return options_.in_process ? run_job(job, console_) : run_job_in_worker(job, console_);
  }

  const Catalog& catalog_;
  const SweepOptions& options_;
  Console& console_;
  std::map<std::string, Oracles> oracles_;
  std::map<std::string, std::size_t> users_; // Cells still to run.
};

} // namespace

void run_sweep(const std::vector<Cell>& cells, const Catalog& catalog, const SweepOptions& options,
               Results& results, Console& console) {
  Sweep(catalog, options, console).run(cells, results);
}

} // namespace bh::host
