#pragma once

#include "measure/ceilings.hpp"
#include "measure/timing.hpp"
#include "report/console.hpp"
#include "sweep/job.hpp"

#include <functional>
#include <list>

namespace bh::host {

/// A job, with its cell's place in the scenario.
struct PendingCell {
  std::size_t index = 0;
  Job job;
  bool needs_room = false; ///< It ran out of memory beside others.
};

/// By device and precision, as workers have measured them.
using KnownCeilings = std::map<std::string, Ceilings>;

/// Cells that are in memory together and take turns, so that drift hits them alike.
class InterleavedGroup {
public:
  struct Setup {
    std::function<std::unique_ptr<Worker>(const Job&)> start;
    std::function<void(const PendingCell&, Json record)> deliver;
    KnownCeilings& ceilings;
    Console& console;
  };

  explicit InterleavedGroup(const Setup& setup) : setup_(setup) {}

  /// Runs as many of `waiting` as fit together, and at least one. The rest stay there.
  void run(std::list<PendingCell>& waiting);

private:
  struct Member {
    PendingCell pending;
    std::unique_ptr<Worker> worker;
    Rounds rounds = {};
    SamplingState sampling_state = SamplingState::must;
  };

  bool has_room() const;
  void admit(PendingCell pending);
  void take_turns();
  void run_round(const std::vector<Member*>& members);
  void finish(Member& member, const std::string& name);
  /// Null once the member has ended.
  Json ask(Member& member, const Json& order, const std::string& name = "");

  const Setup& setup_;
  std::list<Member> members_; // Those without a worker have ended.
  std::list<PendingCell> postponed_;
  double device_free_ = HUGE_VAL;
  double device_peak_ = 0;
  double host_peak_ = 0;
};

} // namespace bh::host
