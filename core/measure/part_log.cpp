#include "measure/part_log.hpp"

#include <chrono>

namespace bh::host {
namespace {

std::int64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

} // namespace

void PartLog::begin(const Part& part) {
  end();
  if (setup_.profiler != nullptr) {
    setup_.profiler->begin_range(entries_.size() + 1, setup_.name(part));
  }
  entries_.push_back({part, now_ns()});
}

void PartLog::end() {
  if (!entries_.empty()) {
    entries_.back().end_ns = now_ns();
    if (setup_.profiler != nullptr) {
      setup_.profiler->end_range();
    }
  }
  if (setup_.events) {
    if (events_.size() == entries_.size()) {
      events_.push_back(device_.make_event());
    }
    device_.record(events_[entries_.size()]);
  }
}

double PartLog::device_ms(std::size_t entry) const {
  return device_.elapsed_ms(events_.at(entry), events_.at(entry + 1));
}

} // namespace bh::host
