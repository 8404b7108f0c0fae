// Opening a device, which is the only sure way to learn that it can be used.
#pragma once

#include "base/json_fields.hpp"
#include "loader/catalog.hpp"

namespace bh::host {

struct ProbedDevice {
  Properties about = {};
  std::string fault = {}; ///< Why it cannot be opened, or empty.
  BH_FIELDS(about, fault)

  /// Only one process at a time may open it.
  bool is_exclusive() const { return about.contains("exclusive_process"); }
};

/// Each in a child process of its own, which has ended when this returns.
std::vector<ProbedDevice> probe_devices(const PluginEntry& plugin,
                                        const std::vector<std::int32_t>& indices);

/// The child's side of that.
void serve_device_probe(Channel& channel);

} // namespace bh::host
