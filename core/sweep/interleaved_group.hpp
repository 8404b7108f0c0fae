#pragma once

#include "report/console.hpp"
#include "sweep/job.hpp"

#include <functional>
#include <list>

namespace bh::host {

/// A job, with its cell's place in the scenario.
struct PendingCell {
  std::size_t index = 0;
  Job job;
  bool runs_alone = false; ///< It needs the whole device, or all the memory.
};

/// By device and precision, as workers have measured them.
using KnownCeilings = std::map<std::string, std::optional<Ceilings>>;

/// Cells that are in memory together and whose rounds alternate, so that drift affects them alike.
class InterleavedGroup {
public:
  struct Setup {
    std::function<std::unique_ptr<Worker>(const Job&)> start;
    std::function<void(const PendingCell&, CellResult result)> deliver;
    KnownCeilings& ceilings;
    Console& console;
  };

  explicit InterleavedGroup(const Setup& setup);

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
  void interleave();
  void run_round(const std::vector<Member*>& members);
  /// Empty if the member's job has ended instead.
  template <class Expected> std::optional<Expected> ask(Member& member, const Request& request);
  /// Delivers the result, or postpones a cell that may have lacked memory because of the others.
  void retire(Member& member, Finished finished);

  const Setup& setup_;
  std::string id_;
  std::list<Member> members_; // Those without a worker have ended.
  std::list<PendingCell> postponed_;
  double device_free_ = HUGE_VAL;
  double device_peak_ = 0;
  double host_peak_ = 0;
};

} // namespace bh::host
