#include "base/json.hpp"
#include "report/exports.hpp"
#include "results/comparisons.hpp"

namespace bh::host {

std::string render_gbench(const Overview& overview) {
  Json rows = Json::array();
  std::size_t family = 0;
  for (const Json* cell : overview.cells()) {
    if (!is_comparable(*cell)) {
      continue;
    }
    std::string name = printable(text_at(*cell, "/id"));
    name += cell->contains("run") ? printable(",run=" + text_at(*cell, "/run")) : "";
    Rounds rounds = samples_of(*cell).rounds();
    const double steps = number_at(*cell, "/step_ms/steps") / static_cast<double>(rounds.size());
    std::erase_if(rounds, [](double ms) { return std::isnan(ms); });
    for (std::size_t i = 0; i < rounds.size(); ++i) {
      rows.push_back({{"name", name},
                      {"family_index", family},
                      {"per_family_instance_index", 0},
                      {"run_name", name},
                      {"run_type", "iteration"},
                      {"repetitions", rounds.size()},
                      {"repetition_index", i},
                      {"threads", 1},
                      {"iterations", std::llround(std::fmax(steps, 1))},
                      {"real_time", 1000 * rounds[i]},
                      {"cpu_time", 1000 * rounds[i]},
                      {"time_unit", "us"}});
    }
    ++family;
  }
  const Json& environment = overview.results()["environment"];
  const Json context{{"date", text_at(environment, "/started")},
                     {"executable", "bench-host"},
                     {"num_cpus", environment.value("cpu_threads", Json(0))},
                     {"library_build_type", "release"}};
  return to_text({{"context", context}, {"benchmarks", rows}}, 1) + '\n';
}

} // namespace bh::host
