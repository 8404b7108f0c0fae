#include "report/files.hpp"
#include "results/comparisons.hpp"

namespace bh::host {
namespace {

struct GbenchRow {
  std::string name, run_name;
  std::size_t family_index, repetitions, repetition_index;
  std::int64_t iterations;
  double real_time, cpu_time;
  int per_family_instance_index = 0, threads = 1;
  std::string run_type = "iteration", time_unit = "us";
  BH_FIELDS(name, family_index, per_family_instance_index, run_name, run_type, repetitions,
            repetition_index, threads, iterations, real_time, cpu_time, time_unit)
};

struct GbenchContext {
  std::string date;
  unsigned num_cpus;
  std::string executable = "bench-host", library_build_type = "release";
  BH_FIELDS(date, executable, num_cpus, library_build_type)
};

struct GbenchFile {
  GbenchContext context;
  std::vector<GbenchRow> benchmarks = {};
  BH_FIELDS(context, benchmarks)
};

} // namespace

std::string render_gbench(const Overview& overview) {
  const Environment& environment = overview.results().environment;
  GbenchFile file{{environment.started, environment.cpu_threads}};
  std::size_t family = 0;
  for (const CellResult* cell : overview.cells()) {
    if (!is_comparable(*cell)) {
      continue;
    }
    const std::string name = printable(cell->id + (cell->run.empty() ? "" : ",run=" + cell->run));
    const Samples samples = samples_of(*cell);
    const Rounds rounds = samples.valid_rounds();
    const double steps =
        static_cast<double>(cell->step_ms->steps) / static_cast<double>(samples.per_round.size());
    for (std::size_t i = 0; i < rounds.size(); ++i) {
      file.benchmarks.push_back({name, name, family, rounds.size(), i,
                                 std::llround(std::fmax(steps, 1)), 1000 * rounds[i],
                                 1000 * rounds[i]});
    }
    ++family;
  }
  return write_json(file, 1) + '\n';
}

} // namespace bh::host
