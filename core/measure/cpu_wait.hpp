// How much other work on the machine slows this process down. A steady load slows every round
// alike, so the times alone do not show it.
#pragma once

#include <chrono>
#include <map>
#include <string>

namespace bh::host {

class CpuWait {
public:
  CpuWait();

  /// The share of the time since construction in which a thread was ready to run but had no core.
  /// Threads meet at barriers, so their waits are added, up to 1. Child processes count too.
  double share() const;

private:
  std::map<std::string, double> waited_ns_; // By thread id.
  std::chrono::steady_clock::time_point start_;
};

} // namespace bh::host
