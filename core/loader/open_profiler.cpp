#include "loader/open_profiler.hpp"

namespace bh::host {

OpenProfiler::OpenProfiler(const OpenDevice& device, const std::filesystem::path& file)
    : device_(device), table_(load_table<bh_profiler_table>(file)),
      self_(instantiate(table_.create, table_.destroy, &device->raw())) {}

std::vector<Activity> OpenProfiler::collect(std::uint64_t& lost) const {
  device_->synchronize();
  std::vector<Activity> activities;
  const auto put = [](void* user, const bh_activity* given) {
    const bh_activity raw = read_descriptor(given);
    static_cast<std::vector<Activity>*>(user)->push_back(
        {raw.kind, raw.name != nullptr ? raw.name : "", raw.begin_ns, raw.end_ns, raw.range,
         raw.stream});
  };
  const bh_activity_sink sink{&activities, put};
  std::uint64_t missing = 0;
  call(table_.collect, self_.get(), &sink, &missing);
  lost += missing;
  std::ranges::sort(activities, {}, &Activity::begin_ns);
  return activities;
}

} // namespace bh::host
