// The content of results.json. docs/results.md describes the fields.
#pragma once

#include "results/cell_result.hpp"

namespace bh::host {

struct Environment {
  std::string bench_host;
  std::string started;
  Names command;
  std::string system;
  unsigned cpu_threads = 0;
  std::string compiler;
  BH_FIELDS(bench_host, started, command, system, cpu_threads, compiler)
};

struct Shard {
  std::int64_t index = 0; ///< From 1.
  std::int64_t count = 0;
  BH_FIELDS(index, count)

  bool operator==(const Shard&) const = default;
};

struct JoinedRun {
  std::string label;
  Environment environment;
  Value scenario;
  BH_FIELDS(label, environment, scenario)

  void validate(const JsonReader& in) const {
    read_json<std::string>(in.at("scenario").at("name"));
  }
};

struct ResultsDocument {
  std::int64_t format = 1;
  bool complete = false;
  Environment environment;
  Value scenario; ///< A map with a "name".
  Names notes;
  std::string fingerprint;
  std::optional<Shard> shard;
  std::vector<JoinedRun> runs;
  std::vector<CellResult> cells;
  BH_FIELDS(positive(format), complete, environment, scenario, notes, omit_empty(fingerprint),
            shard, omit_empty(non_empty(runs)), cells)

  void validate(const JsonReader& in) const {
    read_json<std::string>(in.at("scenario").at("name"));
  }
};

} // namespace bh::host
