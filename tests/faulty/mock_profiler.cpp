// A profiler for the CPU that reports one kernel of 2 us for each range, and one outside them all.
#include <bench_host/plugin.hpp>

#include <cstdlib>
#include <vector>

namespace {

using Ranges = std::vector<std::uint64_t>;

Ranges& ranges_of(void* self) { return *static_cast<Ranges*>(self); }

constexpr bh_profiler_table table{
    .create = [](const bh_device*, void** self,
                 bh_error* error) { return bh::guard(error, [&] { *self = new Ranges; }); },
    .destroy = [](void* self) { delete static_cast<Ranges*>(self); },
    .start =
        [](void*, bh_error* error) {
          return bh::guard(error, [] {
            if (std::getenv("MOCK_PROFILER_IS_BUSY") != nullptr) {
              throw bh::Unsupported("another tool is attached");
            }
          });
        },
    .begin_range = [](void* self, std::uint64_t range,
                      const char*) { ranges_of(self).push_back(range); },
    .end_range = [](void*) {},
    .collect = [](void* self, const bh_activity_sink* sink, std::uint64_t* lost,
                  bh_error*) -> bh_status {
      ranges_of(self).push_back(0);
      for (const std::uint64_t range : ranges_of(self)) {
        const auto begin = static_cast<std::int64_t>(range * 3000);
        const int length = std::getenv("MOCK_KERNELS_OVERLAP") != nullptr ? 4000 : 2000;
        const bh_activity activity{
            sizeof activity, BH_KERNEL, "_ZN4mock6kernelEv", begin, begin + length, range, 7};
        sink->put(sink->user, &activity);
      }
      ranges_of(self).clear();
      *lost = 1;
      return BH_OK;
    }};

} // namespace

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<table>({.name = "mock_profiler", .device = "cpu"});
}
