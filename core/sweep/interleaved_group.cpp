#include "sweep/interleaved_group.hpp"

#include <bench_host/host_memory.hpp>

#include <fmt/format.h>

#include <random>

namespace bh::host {
namespace {

constexpr std::size_t most_members = 24;
/// What a process holds on a GPU beside its allocations: its context, and the libraries' kernels.
constexpr double context_bytes = 1 << 30;

std::string ceilings_key(const Job& job) {
  return job.cell.device + ' ' + job.cell.settings.precision +
         (job.tools.library.empty() ? job.cell.settings.backend.label : "");
}

} // namespace

InterleavedGroup::InterleavedGroup(const Setup& setup) : setup_(setup) {
  std::random_device entropy;
  id_ = fmt::format("{:08x}{:08x}", entropy(), entropy());
}

template <class Expected>
std::optional<Expected> InterleavedGroup::ask(Member& member, const Request& request) {
  Reply reply = member.worker->ask(request);
  if (auto* finished = std::get_if<Finished>(&reply)) {
    retire(member, std::move(*finished));
    return std::nullopt;
  }
  return std::get<Expected>(reply);
}

void InterleavedGroup::run(std::list<PendingCell>& waiting) {
  for (; !waiting.empty() && (members_.empty() || (has_room() && !waiting.front().runs_alone));
       waiting.pop_front()) {
    admit(waiting.front());
  }
  interleave();
  for (Member& member : members_) {
    if (member.worker != nullptr) {
      setup_.console.begin_cell(member.pending.index, member.pending.job.cell.id);
      ask<Finished>(member, Finish{setup_.ceilings[ceilings_key(member.pending.job)]});
    }
  }
  waiting.splice(waiting.end(), postponed_);
}

/// The next cell may need twice what any has so far. Short of memory, a backend might not fail but
/// silently choose slower engines.
bool InterleavedGroup::has_room() const {
  return members_.size() < most_members && !members_.front().pending.runs_alone &&
         device_free_ > 2 * device_peak_ + context_bytes && available_host_bytes() > 2 * host_peak_;
}

void InterleavedGroup::admit(PendingCell pending) {
  setup_.console.begin_cell(pending.index, pending.job.cell.id);
  auto worker = setup_.start(pending.job);
  const auto memory = ask<Prepared>(
      members_.emplace_back(Member{std::move(pending), std::move(worker)}), Prepare{});
  if (!memory) {
    members_.pop_back();
    return;
  }
  host_peak_ = std::max(host_peak_, memory->host_peak);
  if (memory->device_total > 0) {
    device_free_ =
        std::min(device_free_, memory->device_total) - memory->device_held - context_bytes;
    device_peak_ = std::max(device_peak_, memory->device_peak);
  }
}

void InterleavedGroup::interleave() {
  for (std::size_t round = 0;; ++round) {
    std::vector<Member*> active;
    std::vector<const Rounds*> rounds;
    double tolerance = HUGE_VAL;
    for (Member& member : members_) {
      if (member.worker != nullptr && member.sampling_state != SamplingState::done) {
        active.push_back(&member);
        rounds.push_back(&member.rounds);
        tolerance = std::min(tolerance, member.pending.job.cell.settings.measure.interval / 100);
      }
    }
    const auto may_stop = [](const Member* member) {
      return member->sampling_state == SamplingState::may;
    };
    if (std::ranges::all_of(active, may_stop) && is_settled(rounds, tolerance)) {
      return;
    }
    // A noisy cell keeps only the first cell running, which it is compared with.
    std::erase_if(active, [&](Member* member) {
      const bool leaves = &member->rounds != rounds[0] && may_stop(member) &&
                          is_settled({rounds[0], &member->rounds}, tolerance);
      member->sampling_state = leaves ? SamplingState::done : member->sampling_state;
      return leaves;
    });
    if (round == 0 && active.size() > 1) {
      setup_.console.begin_interleaving(active.size());
    }
    setup_.console.update("timing", 0, 0);
    // The order alternates, so that a steady drift favours no cell.
    if (round % 2 == 1) {
      std::ranges::reverse(active);
    }
    run_round(active);
  }
}

void InterleavedGroup::run_round(const std::vector<Member*>& members) {
  for (Member* member : members) {
    int own_processes = 0;
    for (const Member& other : members_) {
      // A framework is taken to have a process of its own.
      if (const Cell& cell = other.pending.job.cell;
          other.worker != nullptr && cell.device == member->pending.job.cell.device) {
        own_processes += cell.framework ? 2 : 1;
      }
    }
    if (const auto done = ask<RoundDone>(*member, RunRound{own_processes})) {
      member->rounds.push_back(done->ms);
      member->sampling_state = done->sampling_state;
    }
  }
}

void InterleavedGroup::retire(Member& member, Finished finished) {
  member.worker.reset();
  CellResult& result = finished.result;
  if ((result.status == CellStatus::out_of_memory || finished.killed) &&
      std::ranges::any_of(members_, [](const Member& other) { return other.worker != nullptr; })) {
    setup_.console.note("out of memory while other cells were loaded: it will run again alone");
    postponed_.emplace_back(member.pending).runs_alone = true;
    return;
  }
  result.lineup = result.step_ms ? id_ : "";
  if (result.ceilings) {
    setup_.ceilings[ceilings_key(member.pending.job)] = result.ceilings;
  }
  setup_.deliver(member.pending, std::move(result));
}

} // namespace bh::host
