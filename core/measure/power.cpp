#include "measure/power.hpp"

#include "base/stopwatch.hpp"

#include <cmath>
#include <thread>

namespace bh::host {
namespace {

/// Until then, the energy counter still includes some of the idle time before the steps.
constexpr double settling_seconds = 0.15;

struct Jump {
  double seconds;
  double joules;
};

} // namespace

double sustained_watts(Stepper& stepper, const OpenMonitor& monitor, double step_ms,
                       double seconds) {
  bh_reading last = monitor.read();
  if (last.joules == 0 && last.watts == 0) {
    return 0;
  }
  std::vector<Jump> jumps;
  {
    const std::jthread watcher([&](const std::stop_token& stop) {
      for (const Stopwatch watch; !stop.stop_requested();) {
        const bh_reading now = monitor.read();
        if (now.joules > last.joules && watch.seconds() > settling_seconds) {
          jumps.push_back({watch.seconds(), now.joules});
        }
        last = now;
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
      }
    });
    stepper.run_burst(0, {std::llround(std::ceil(1000 * seconds / step_ms))});
  }
  return jumps.size() < 2
             ? last.watts
             : (jumps.back().joules - jumps[0].joules) / (jumps.back().seconds - jumps[0].seconds);
}

} // namespace bh::host
