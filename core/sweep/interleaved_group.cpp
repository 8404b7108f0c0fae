#include "sweep/interleaved_group.hpp"

#include "base/json.hpp"
#include "measure/tables.hpp"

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

void InterleavedGroup::run(std::list<PendingCell>& waiting) {
  for (; !waiting.empty() && (members_.empty() || (has_room() && !waiting.front().needs_room));
       waiting.pop_front()) {
    admit(waiting.front());
  }
  take_turns();
  std::random_device entropy;
  const std::string name = fmt::format("{:08x}{:08x}", entropy(), entropy());
  for (Member& member : members_) {
    if (member.worker != nullptr) {
      finish(member, name);
    }
  }
  waiting.splice(waiting.end(), postponed_);
}

/// The next cell may need twice what any has so far. Short of memory, a backend might not fail but
/// settle for slower engines.
bool InterleavedGroup::has_room() const {
  return members_.size() < most_members && !members_.front().pending.needs_room &&
         device_free_ > 2 * device_peak_ + context_bytes && available_host_bytes() > 2 * host_peak_;
}

void InterleavedGroup::admit(PendingCell pending) {
  setup_.console.begin_cell(pending.index, pending.job.cell.id);
  auto worker = setup_.start(pending.job);
  const Json answer = ask(members_.emplace_back(Member{std::move(pending), std::move(worker)}),
                          {{"do", "prepare"}});
  if (answer.is_null()) {
    members_.pop_back();
    return;
  }
  const auto bytes = [&](const char* key) { return answer["memory"][key].get<double>(); };
  host_peak_ = std::max(host_peak_, bytes("host_peak"));
  if (bytes("device_total") > 0) {
    device_free_ =
        std::min(device_free_, bytes("device_total")) - bytes("device_held") - context_bytes;
    device_peak_ = std::max(device_peak_, bytes("device_peak"));
  }
}

void InterleavedGroup::take_turns() {
  for (std::size_t round = 0;; ++round) {
    std::vector<Member*> going;
    std::vector<const Rounds*> rounds;
    double tolerance = HUGE_VAL;
    for (Member& member : members_) {
      if (member.worker != nullptr && member.sampling_state != SamplingState::done) {
        going.push_back(&member);
        rounds.push_back(&member.rounds);
        tolerance = std::min(tolerance, member.pending.job.cell.settings.measure.interval / 100);
      }
    }
    const auto may_stop = [](const Member* member) {
      return member->sampling_state == SamplingState::may;
    };
    if (std::ranges::all_of(going, may_stop) && is_settled(rounds, tolerance)) {
      return;
    }
    // One noisy cell need not keep all the others going, only the one that it is measured against.
    std::erase_if(going, [&](Member* member) {
      const bool leaves = &member->rounds != rounds[0] && may_stop(member) &&
                          is_settled({rounds[0], &member->rounds}, tolerance);
      member->sampling_state = leaves ? SamplingState::done : member->sampling_state;
      return leaves;
    });
    if (round == 0 && going.size() > 1) {
      setup_.console.begin_turns(going.size());
    }
    setup_.console.update("timing", 0, 0);
    // There and back, so that a steady drift favours no place in the order.
    if (round % 2 == 1) {
      std::ranges::reverse(going);
    }
    run_round(going);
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
    if (const Json answer = ask(*member, {{"do", "round"}, {"company", own_processes}});
        !answer.is_null()) {
      member->rounds.push_back(answer["ms"].is_number() ? answer["ms"].get<double>() : NAN);
      member->sampling_state = answer["appetite"];
    }
  }
}

void InterleavedGroup::finish(Member& member, const std::string& name) {
  const Job& job = member.pending.job;
  setup_.console.begin_cell(member.pending.index, job.cell.id);
  const auto known = setup_.ceilings.find(ceilings_key(job));
  ask(member,
      {{"do", "finish"},
       {"ceilings", known != setup_.ceilings.end() ? to_json(known->second) : Json()}},
      name);
}

Json InterleavedGroup::ask(Member& member, const Json& order, const std::string& name) {
  Json answer = member.worker->ask(order);
  if (!answer.contains("record")) {
    return answer;
  }
  member.worker.reset();
  Json& record = answer["record"];
  if ((record["status"] == "out_of_memory" || answer.value("killed", false)) &&
      std::ranges::any_of(members_, [](const Member& other) { return other.worker != nullptr; })) {
    setup_.console.note("out of memory beside the others: it will run alone");
    postponed_.emplace_back(member.pending).needs_room = true;
    return nullptr;
  }
  if (record.contains("step_ms")) {
    record["lineup"] = name;
  }
  if (record.contains("ceilings")) {
    setup_.ceilings[ceilings_key(member.pending.job)] = ceilings_from(record["ceilings"]);
  }
  setup_.deliver(member.pending, std::move(record));
  return nullptr;
}

} // namespace bh::host
