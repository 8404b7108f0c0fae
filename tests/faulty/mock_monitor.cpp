// A monitor for the CPU that is always hot, has three processes, and draws 200 W by a counter that
// moves every 50 ms.
#include <bench_host/plugin.hpp>

#include <chrono>
#include <cstdlib>

namespace {

constexpr bh_monitor_table table{
    .create =
        [](const bh_device*, void**, bh_error* error) {
          return bh::guard(error, [] {
            if (std::getenv("MOCK_MONITOR_IS_ON") == nullptr) {
              throw bh::Unsupported("it is off");
            }
          });
        },
    .destroy = nullptr,
    .describe = nullptr,
    .read = [](void*, bh_reading* reading, bh_error*) -> bh_status {
      const auto jumps =
          std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds(50);
      *reading = {
          reading->size, BH_THROTTLED_BY_HEAT, 900, 200, 10 * static_cast<double>(jumps), 3};
      return BH_OK;
    }};

} // namespace

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<table>({.name = "mock_monitor", .device = "cpu"});
}
