#pragma once

#include "loader/open_monitor.hpp"
#include "profile/ceilings.hpp"
#include "run/framework.hpp"
#include "run/stopwatch.hpp"
#include "run/timing.hpp"
#include "run/verifier.hpp"

namespace bh::host {

/// One cell from start to end, in the stages that Worker describes. It writes each result to
/// `record` as soon as it has it.
class CellRun {
public:
  CellRun(const Job& job, const Team& team, Progress& progress, Json& record);

  Json prepare();
  Json run_round(std::int64_t company);
  void finish(const Json& known_ceilings);
  /// After any of those threw Diverged. Throws Wrong if that was the backend's doing.
  void look_for_fault();

private:
  /// Replaces any earlier one.
  Subject& make_subject(std::int64_t seed);
  Subject& subject() { return framework_ ? static_cast<Subject&>(*framework_) : trainer_.value(); }
  void measure();
  void record_rounds();
  void measure_power();
  void run_training();
  void explain();
  void run_conv_layers();
  void record_launches();
  const Ceilings& ceilings();

  const Job& job_;
  const Settings& settings_;
  const Team& team_;
  Progress& progress_;
  Json& record_;
  Stopwatch age_;
  OpenDevice device_;
  std::optional<OpenMonitor> monitor_;
  Dataset data_;
  std::optional<OpenBackend> backend_; // With the next two, or else the framework.
  std::optional<Executor> executor_;
  std::optional<Trainer> trainer_;
  std::optional<Framework> framework_;
  std::optional<Verifier> verifier_;
  std::optional<Sampler> sampler_;
  std::vector<bh_reading> readings_;
  std::uint64_t checking_bytes_ = 0; // What verification holds on the device meanwhile.
  std::int64_t strangers_ = 0;       // Other processes on the device.
  std::optional<Ceilings> ceilings_;
};

} // namespace bh::host
