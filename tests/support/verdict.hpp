// What becomes of a cell of the tested backend, run as its worker would run it.
#pragma once

#include "base/json.hpp"
#include "base/shipped.hpp"
#include "measure/timing.hpp"
#include "support/rig.hpp"
#include "sweep/job.hpp"

#include <fmt/format.h>

namespace bh::host::test {

struct Verdict {
  std::string status; ///< "verified" and "inconclusive" stand for "ok".
  std::string reason;
  Json record;
};

inline Verdict run_cell(const Names& sets) {
  Names all{"measure.steps=20", "explain=false"};
  all.insert(all.end(), sets.begin(), sets.end());
  Job job{.cell = small_cell(tested_backend(), all)};
  job.tools = find_tool_plugins(built_plugins(), job.cell);
  Progress silent;
  const auto worker = start_here(job, silent);
  Json answer = worker->ask({{"do", "prepare"}});
  while (!answer.contains("record")) {
    const bool done = answer.value("appetite", SamplingState::must) == SamplingState::done;
    answer =
        worker->ask({{"do", done ? "finish" : "round"}, {"company", 1}, {"ceilings", nullptr}});
  }
  const Json& record = answer["record"];
  if (record["status"] != "ok") {
    return {record["status"], record["reason"], record};
  }
  return {record["verified"] == true ? "verified" : "inconclusive",
          record["verification"].value("inconclusive", ""), record};
}

/// A file that was built for the tests, as the value of a setting, with `options` after it.
inline std::string test_plugin(const std::string& file, const std::string& options) {
  return fmt::format("{{path: \"{}/../tests/{}.so\", {}}}", program_path().parent_path().string(),
                     file, options);
}

/// The setting for the tested backend inside faulty/planted.cpp.
inline std::string planted(const std::string& options) {
  return "backend=" + test_plugin("plugins/planted_" + small_cell(tested_backend()).device,
                                  fmt::format("inner: {}, {}", tested_backend(), options));
}

inline std::string model_in(const TempFolder& folder, const std::string& text) {
  return "model=\"" + folder.write("m.yaml", text).string() + '"';
}

} // namespace bh::host::test
