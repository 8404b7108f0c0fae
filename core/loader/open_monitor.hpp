#pragma once

#include "loader/open_device.hpp"

namespace bh::host {

/// A monitor on an open device. bh_monitor_table describes the calls.
class OpenMonitor {
public:
  OpenMonitor(const OpenDevice& device, const std::filesystem::path& file)
      : table_(load_table<bh_monitor_table>(file)),
        self_(instantiate(table_.create, table_.destroy, &device->raw())) {}

  Properties describe() const { return collect_properties(table_.describe, self_.get()); }

  /// Returns zeros on failure, since a missing reading must not fail the cell.
  bh_reading read() const {
    bh_reading reading{};
    reading.size = sizeof reading;
    bh_error ignored;
    return table_.read(self_.get(), &reading, &ignored) == BH_OK ? reading : bh_reading{};
  }

private:
  const bh_monitor_table& table_;
  Instance self_;
};

} // namespace bh::host
