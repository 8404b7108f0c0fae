// What becomes of a cell of the tested backend, run as its worker would run it.
#pragma once

#include "base/shipped.hpp"
#include "support/rig.hpp"
#include "sweep/job.hpp"

#include <fmt/format.h>

namespace bh::host::test {

struct Verdict {
  std::string status; ///< "verified" and "inconclusive" stand for "ok".
  std::string reason;
  CellResult record;
};

inline Verdict run_cell(const Names& sets) {
  Names all{"measure.steps=20", "explain=false"};
  all.insert(all.end(), sets.begin(), sets.end());
  Job job{.cell = small_cell(tested_backend(), all)};
  job.tools = find_tool_plugins(built_plugins(), job.cell);
  Progress silent;
  const auto worker = start_here(job, silent);
  Reply reply = worker->ask(Prepare{});
  while (!std::holds_alternative<Finished>(reply)) {
    const auto* round = std::get_if<RoundDone>(&reply);
    const bool done = round != nullptr && round->sampling_state == SamplingState::done;
    reply = worker->ask(done ? Request(Finish{}) : RunRound{});
  }
  const CellResult& record = std::get<Finished>(reply).result;
  if (!record.ok()) {
    return {name_of(record.status), record.reason, record};
  }
  return {record.verified ? "verified" : "inconclusive", record.verification.value().inconclusive,
          record};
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
