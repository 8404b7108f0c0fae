#include "run/sweep.hpp"

#include "report/profile_text.hpp"
#include "results/cell_record.hpp"
#include "results/comparisons.hpp"
#include "results/json.hpp"
#include "run/interruption.hpp"
#include "run/lineup.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <ranges>
#include <set>

namespace bh::host {
namespace {

/// Jobs of one group that agree on this share their oracle.
std::string oracle_key(const Job& job) {
  const Settings& settings = job.cell.settings;
  return fmt::format("{} {} {} {} {} {}",
                     job.helpers.fp32_oracle ? job.helpers.library : job.helpers.reference,
                     settings.data.name, job.cell.data_path, settings.augment.value(),
                     settings.accumulate_steps, settings.seed);
}

/// The places of each group's cells. Those that differ only in their backend are neighbours, so
/// that they stay together if the group does not fit in memory.
std::vector<std::vector<std::size_t>> groups_of(const std::vector<Cell>& cells) {
  std::map<std::string, std::size_t> firsts;
  std::map<std::size_t, std::multimap<std::size_t, std::size_t>> places;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const Json cell = describe_cell(cells[i]);
    const std::size_t group = firsts.try_emplace(group_key(cell["settings"]), i).first->second;
    places[group].emplace(firsts.try_emplace(apart_from_backend(cell), i).first->second, i);
  }
  std::vector<std::vector<std::size_t>> groups;
  for (const auto& [first, members] : places) {
    std::ranges::copy(members | std::views::values, std::back_inserter(groups.emplace_back()));
  }
  return groups;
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
  Sweep(const Catalog& catalog, const SweepOptions& options, Results& results, Console& console)
      : catalog_(catalog), options_(options), results_(results), console_(console) {}

  void run_group(const std::vector<Cell>& cells, const std::vector<std::size_t>& places) {
    std::map<std::string, SharedOracle> oracles;
    std::list<Entrant> waiting;
    for (const std::size_t place : places) {
      throw_if_interrupted();
      if (results_.has(place)) {
        continue;
      }
      Entrant entrant{place, {.cell = cells[place]}};
      if (const Json obstacle = equip(entrant, oracles); obstacle.is_null()) {
        waiting.push_back(std::move(entrant));
      } else {
        console_.begin_cell(place, cells[place].id);
        deliver(entrant, obstacle);
      }
    }
    const Lineup::Setup setup{std::bind_front(&Sweep::start, this),
                              std::bind_front(&Sweep::deliver, this), ceilings_, console_};
    while (!waiting.empty()) {
      Lineup(setup).run(waiting);
    }
  }

private:
  /// Completes the job. Returns the outcome of a cell that cannot start, or null.
  Json equip(Entrant& entrant, std::map<std::string, SharedOracle>& oracles) {
    Job& job = entrant.job;
    if (!job.cell.obstacle.empty()) {
      return outcome_of(Unsupported(job.cell.obstacle));
    }
    job.device_index = job.cell.device_index(options_.gpu_index);
    try {
      job.helpers = find_helpers(catalog_, job.cell);
    } catch (const Error& error) {
      return outcome_of(error);
    }
    if (job.cell.settings.verify) {
      SharedOracle& oracle = oracles[oracle_key(job)];
      if (oracle.outcome.is_null()) {
        console_.begin_cell(entrant.index, job.cell.id);
        compute(oracle, job);
      }
      if (oracle.outcome["status"] != "ok") {
        return oracle.outcome;
      }
      job.oracle_file = oracle.path();
    }
    return nullptr;
  }

  void compute(SharedOracle& oracle, Job job) {
    oracle.file.reset(std::tmpfile());
    if (oracle.file == nullptr) {
      throw std::system_error(errno, std::generic_category(), "cannot make a temporary file");
    }
    job.oracle_only = true;
    job.oracle_file = oracle.path();
    const Json record = start(job)->ask({{"do", "prepare"}})["record"];
    oracle.outcome = {{"status", record["status"]},
                      {"reason", "the oracle could not be computed (verify: false does without): " +
                                     record["reason"].get<std::string>()}};
  }

  std::unique_ptr<Worker> start(const Job& job) {
    return (options_.in_process ? start_here : start_in_child)(job, console_);
  }

  void deliver(const Entrant& entrant, const Json& outcome) {
    Json record = describe_cell(entrant.job.cell);
    record.update(outcome);
    console_.end_cell(entrant.index, record);
    if (record.contains("profile")) {
      save_profile(record, entrant.index + 1, results_);
    }
    results_.add(entrant.index, std::move(record));
  }

  const Catalog& catalog_;
  const SweepOptions& options_;
  Results& results_;
  Console& console_;
  KnownCeilings ceilings_;
};

} // namespace

std::vector<Cell> shard_of(const std::vector<Cell>& cells, std::size_t index, std::size_t count) {
  const auto groups = groups_of(cells);
  std::set<std::size_t> places;
  for (std::size_t i = index; i < groups.size(); i += count) {
    places.insert(groups[i].begin(), groups[i].end());
  }
  std::vector<Cell> shard;
  std::ranges::transform(places, std::back_inserter(shard),
                         [&](std::size_t place) { return cells[place]; });
  return shard;
}

void run_sweep(const std::vector<Cell>& cells, const Catalog& catalog, const SweepOptions& options,
               Results& results, Console& console) {
  Sweep sweep(catalog, options, results, console);
  for (const auto& places : groups_of(cells)) {
    sweep.run_group(cells, places);
  }
}

} // namespace bh::host
