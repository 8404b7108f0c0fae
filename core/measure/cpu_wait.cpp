#include "measure/cpu_wait.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace bh::host {
namespace {

void read_waits(const std::string& process, std::map<std::string, double>& waited_ns) {
  std::error_code gone;
  for (std::filesystem::directory_iterator thread("/proc/" + process + "/task", gone), end;
       thread != end; thread.increment(gone)) {
    double running_ns = 0;
    std::ifstream(thread->path() / "schedstat") >> running_ns >>
        waited_ns[thread->path().filename()];
    std::ifstream children(thread->path() / "children");
    for (std::string child; children >> child;) {
      read_waits(child, waited_ns);
    }
  }
}

} // namespace

CpuWait::CpuWait() {
  read_waits("self", waited_ns_);
  start_ = std::chrono::steady_clock::now();
}

double CpuWait::share() const {
  const std::chrono::duration<double, std::nano> passed = std::chrono::steady_clock::now() - start_;
  std::map<std::string, double> now;
  read_waits("self", now);
  double sum = 0;
  for (const auto& [thread, ns] : now) {
    sum += ns - (waited_ns_.contains(thread) ? waited_ns_.at(thread) : 0);
  }
  return std::clamp(sum / passed.count(), 0.0, 1.0);
}

} // namespace bh::host
