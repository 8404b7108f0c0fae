#include "run/sweep.hpp"

#include "results/cell_record.hpp"
#include "results/json.hpp"
#include "run/job.hpp"

#include <fmt/format.h>

#include <cstdio>

namespace bh::host {
namespace {

/// Cells that agree on these share an oracle.
std::string oracle_key(const Cell& cell) {
  const Json settings = to_json(cell.settings);
  std::string key = cell.data_folder;
  for (const char* name :
       {"task", "model", "batch", "input", "classes", "augment", "accumulate_steps", "seed"}) {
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
  std::size_t users = 0;

  std::string path() const { return fmt::format("/proc/self/fd/{}", fileno(file.get())); }
};

class Sweep {
public:
  Sweep(const Catalog& catalog, const SweepOptions& options, Console& console)
      : catalog_(catalog), options_(options), console_(console) {}

  void run(const std::vector<Cell>& cells, Results& results) {
    for (const Cell& cell : cells) {
      ++oracles_[oracle_key(cell)].users;
    }
    for (std::size_t i = 0; i < cells.size(); ++i) {
      console_.begin_cell(i, cells.size(), cells[i].id);
      SharedOracle& oracle = oracles_[oracle_key(cells[i])];
      Json record = describe_cell(cells[i]);
      record.update(run_cell(cells[i], oracle));
      if (--oracle.users == 0) {
        oracle.file.reset();
      }
      console_.end_cell(record);
      results.add(std::move(record), cells[i].preferred_baseline);
    }
  }

private:
  Json run_cell(const Cell& cell, SharedOracle& oracle) {
    if (!cell.obstacle.empty()) {
      return {{"status", "unsupported"}, {"reason", cell.obstacle}};
    }
    Job job{.cell = cell, .device_index = cell.device == "cpu" ? 0 : options_.gpu_index};
    if (cell.settings.verify) {
      const PluginEntry* cpu = catalog_.find("device", "cpu");
      const PluginEntry* reference = catalog_.find("backend", "reference");
      if (cpu == nullptr || reference == nullptr) {
        return {{"status", "failed"}, {"reason", "verifying needs the cpu and reference plugins"}};
      }
      job.cpu_plugin = cpu->file;
      job.reference_plugin = reference->file;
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
  std::map<std::string, SharedOracle> oracles_;
};

} // namespace

void run_sweep(const std::vector<Cell>& cells, const Catalog& catalog, const SweepOptions& options,
               Results& results, Console& console) {
  Sweep(catalog, options, console).run(cells, results);
}

} // namespace bh::host
