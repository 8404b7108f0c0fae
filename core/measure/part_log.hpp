#pragma once

#include "loader/open_profiler.hpp"
#include "step/observer.hpp"

namespace bh::host {

/// Notes when each part of a step was enqueued, and marks it on the device.
class PartLog final : public StepObserver {
public:
  struct Entry {
    Part part;
    std::int64_t begin_ns = 0; ///< On the host, by the profiler's clock.
    std::int64_t end_ns = 0;
  };

  struct Setup {
    bool by_group = false;
    bool events = true;
    /// If not null, each part is a range, numbered from 1 and named by `name`.
    const OpenProfiler* profiler = nullptr;
    std::function<std::string(const Part&)> name = {};
  };

  PartLog(const OpenDevice& device, Setup setup) : device_(device), setup_(std::move(setup)) {}

  bool wants_groups() const override { return setup_.by_group; }
  void begin(const Part& part) override;
  /// Ends the last part. Call it once, when all is enqueued.
  void end();
  void clear() { entries_.clear(); }

  const std::vector<Entry>& entries() const { return entries_; }
  /// The time between the events around an entry. Waits for it.
  double device_ms(std::size_t entry) const;

private:
  const OpenDevice& device_;
  Setup setup_;
  std::vector<Entry> entries_;
  std::vector<OpenDevice::Event> events_; // Kept for reuse.
};

} // namespace bh::host
