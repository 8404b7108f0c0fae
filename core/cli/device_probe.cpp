#include "cli/device_probe.hpp"

#include "base/child.hpp"
#include "loader/open_device.hpp"

namespace bh::host {
namespace {

struct DeviceRequest {
  std::string file;
  std::int32_t index = 0;
  BH_FIELDS(file, index)
};

} // namespace

std::vector<ProbedDevice> probe_devices(const PluginEntry& plugin,
                                        const std::vector<std::int32_t>& indices) {
  constexpr int most_seconds = 120;
  std::list<Child> children;
  for (const std::int32_t index : indices) {
    children.emplace_back("device").channel().send(write_json(DeviceRequest{plugin.file, index}));
  }
  std::vector<ProbedDevice> devices;
  devices.reserve(indices.size());
  for (Child& child : children) {
    const std::optional<std::string> reply = child.receive(most_seconds);
    devices.push_back(reply ? read_message<ProbedDevice>(*reply)
                            : ProbedDevice{.fault = "the process that opened it " + child.wait()});
  }
  return devices;
}

void serve_device_probe(Channel& channel) {
  const auto request = read_message<DeviceRequest>(channel.receive().value_or(""));
  ProbedDevice device;
  try {
    device.about = OpenDevice(request.file, request.index).describe();
  } catch (const Error& error) {
    device.fault = error.what();
  }
  channel.send(write_json(device));
}

} // namespace bh::host
