#include "sweep/sweep.hpp"

#include "base/interruption.hpp"
#include "report/profile_text.hpp"
#include "results/cell_record.hpp"
#include "results/comparisons.hpp"
#include "results/weights_files.hpp"
#include "sweep/interleaved_group.hpp"
#include "sweep/largest_batch.hpp"

#include <fmt/format.h>

#include <atomic>
#include <future>
#include <ranges>
#include <set>

namespace bh::host {
namespace {

/// The places of each group's cells. Those that differ only in their backend are neighbours, so
/// that they stay together if the group does not fit in memory.
std::vector<std::vector<std::size_t>> groups_of(const std::vector<Cell>& cells) {
  std::map<std::string, std::size_t> firsts;
  std::map<std::size_t, std::multimap<std::size_t, std::size_t>> places;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const CellResult cell = describe_cell(cells[i]);
    const std::size_t group = firsts.try_emplace(group_key(cell), i).first->second;
    places[group].emplace(firsts.try_emplace(apart_from_backend(cell), i).first->second, i);
  }
  std::vector<std::vector<std::size_t>> groups;
  for (const auto& [first, members] : places) {
    std::ranges::copy(members | std::views::values, std::back_inserter(groups.emplace_back()));
  }
  return groups;
}

/// Moves the trace out of the result into a file, and writes the whole tables beside it.
void save_profile(CellResult& result, std::size_t number, const Results& results) {
  Profile& profile = result.profile.value();
  const std::string stem = fmt::format("profile/{}", number);
  results.attach(stem + ".trace.json", profile.trace);
  profile.trace = stem + ".trace.json";
  profile.text = stem + ".txt";
  results.attach(stem + ".txt", render_profile(result, Detail::whole));
}

using Places = std::vector<std::size_t>;

/// What the GPU queues of a sweep share.
struct Sweep {
  const std::vector<Cell>& cells;
  const Catalog& catalog;
  const SweepOptions& options;
  Results& results;
  std::mutex results_lock = {};
};

/// Runs groups one after another, with one GPU.
class GpuQueue {
public:
  GpuQueue(Sweep& sweep, std::int32_t gpu, const std::string& name = "")
      : sweep_(sweep), gpu_(gpu), console_(sweep.cells.size(), name, sweep.options.quiet) {}

  void run_group(const Places& places) {
    const std::vector<Cell>& cells = sweep_.cells;
    std::list<PendingCell> waiting;
    for (const std::size_t place : places) {
      throw_if_interrupted();
      PendingCell pending{place, {.cell = cells[place]}};
      pending.job.weights_stem = weights_stem(sweep_.results.folder(), place);
      try {
        complete(pending.job);
      } catch (const Error& error) {
        deliver(pending, ended(describe_cell(cells[place]), failure_of(error)));
        continue;
      }
      pending.runs_alone = sweep_.options.exclusive && cells[place].device != "cpu";
      if (cells[place].settings.batch_is_max) {
        console_.begin_cell(place, cells[place].id);
        deliver(pending, run_at_largest_batch(pending.job, console_,
                                              std::bind_front(&GpuQueue::run_alone, this, place)));
      } else {
        waiting.push_back(std::move(pending));
      }
    }
    const InterleavedGroup::Setup setup{std::bind_front(&GpuQueue::start, this),
                                        std::bind_front(&GpuQueue::deliver, this), ceilings_,
                                        console_};
    while (!waiting.empty()) {
      InterleavedGroup(setup).run(waiting);
    }
  }

private:
  /// Throws Error for a cell that cannot start.
  void complete(Job& job) const {
    if (!job.cell.why_unavailable.empty()) {
      throw Unsupported(job.cell.why_unavailable);
    }
    job.device_index = job.cell.device_index(gpu_);
    job.gpus = sweep_.options.gpus;
    job.launcher = sweep_.options.launcher;
    job.tools = find_tool_plugins(sweep_.catalog, job.cell);
  }

  CellResult run_alone(std::size_t place, const Job& job) {
    CellResult kept;
    const InterleavedGroup::Setup setup{
        std::bind_front(&GpuQueue::start, this),
        [&](const PendingCell&, CellResult result) { kept = std::move(result); }, ceilings_,
        console_};
    std::list<PendingCell> only{{place, job}};
    InterleavedGroup(setup).run(only);
    return kept;
  }

  std::unique_ptr<Worker> start(const Job& job) {
    return sweep_.options.in_process ? start_here(job, console_) : start_in_child(job, console_);
  }

  void deliver(const PendingCell& pending, CellResult result) {
    console_.end_cell(pending.index, result);
    const std::scoped_lock lock(sweep_.results_lock);
    if (result.profile) {
      save_profile(result, pending.index + 1, sweep_.results);
    }
    sweep_.results.add(pending.index, std::move(result));
  }

  Sweep& sweep_;
  std::int32_t gpu_;
  Console console_;
  KnownCeilings ceilings_;
};

void run_on_all_gpus(Sweep& sweep, const std::vector<Places>& groups) {
  std::atomic<std::size_t> next = 0;
  const auto take_groups = [&](std::int32_t gpu) {
    GpuQueue queue(sweep, gpu, fmt::format("GPU {}", gpu));
    try {
      for (std::size_t group = next++; group < groups.size(); group = next++) {
        queue.run_group(groups[group]);
      }
    } catch (...) {
      next = groups.size();
      throw;
    }
  };
  std::vector<std::future<void>> queues = to_vector(sweep.options.gpus, [&](std::int32_t gpu) {
    return std::async(std::launch::async, take_groups, gpu);
  });
  std::ranges::for_each(queues, &std::future<void>::get);
}

} // namespace

std::vector<Cell> shard_of(const std::vector<Cell>& cells, std::size_t index, std::size_t count) {
  const auto groups = groups_of(cells);
  std::set<std::size_t> places;
  for (std::size_t i = index; i < groups.size(); i += count) {
    places.insert(groups[i].begin(), groups[i].end());
  }
  return to_vector(places, [&](std::size_t place) { return cells[place]; });
}

void run_sweep(const std::vector<Cell>& cells, const Catalog& catalog, const SweepOptions& options,
               Results& results) {
  const auto needs_one_gpu = [&](std::size_t place) {
    return cells[place].device != "cpu" && cells[place].settings.ranks == 1;
  };
  std::vector<Places> spread;
  std::vector<Places> alone; // Groups with CPU cells or ranks, which others would disturb.
  for (Places& places : groups_of(cells)) {
    std::erase_if(places, std::bind_front(&Results::has, &results));
    const bool shares = options.gpus.size() > 1 && !options.in_process &&
                        std::ranges::all_of(places, needs_one_gpu);
    (shares ? spread : alone).push_back(std::move(places));
  }
  Sweep sweep{cells, catalog, options, results};
  if (!spread.empty()) {
    run_on_all_gpus(sweep, spread);
  }
  GpuQueue queue(sweep, options.gpus[0]);
  std::ranges::for_each(alone, std::bind_front(&GpuQueue::run_group, &queue));
}

} // namespace bh::host
