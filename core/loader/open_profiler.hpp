#pragma once

#include "loader/open_device.hpp"

namespace bh::host {

struct Activity {
  std::int32_t kind = BH_KERNEL;
  std::string name;
  std::int64_t begin_ns = 0;
  std::int64_t end_ns = 0;
  std::uint64_t range = 0;
  std::uint64_t stream = 0;

  double ms() const { return static_cast<double>(end_ns - begin_ns) / 1e6; }
};

/// A profiler on an open device. bh_profiler_table describes the calls.
class OpenProfiler {
public:
  OpenProfiler(const OpenDevice& device, const std::filesystem::path& file);

  void start() const { call(table_.start, self_.get()); }
  void begin_range(std::uint64_t range, const std::string& name) const {
    table_.begin_range(self_.get(), range, name.c_str());
  }
  void end_range() const { table_.end_range(self_.get()); }

  /// Waits for the device. Adds the number of records that could not be kept to `lost`.
  std::vector<Activity> collect(std::uint64_t& lost) const;

private:
  const OpenDevice& device_;
  const bh_profiler_table& table_;
  Instance self_;
};

} // namespace bh::host
