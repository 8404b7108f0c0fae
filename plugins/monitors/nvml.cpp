// Clocks, power and throttling of an NVIDIA GPU. NVML comes with the driver and its header may be
// absent, so it is loaded at run time.
#include "common/device_table.hpp"

#include <bench_host/descriptors.hpp>
#include <bench_host/plugin.hpp>

#include <dlfcn.h>

#include <array>

namespace bh::nvml {
namespace {

constexpr int success = 0;
constexpr int insufficient_size = 7;
constexpr int multiprocessor_clock = 1;

/// NVML's reasons for a lowered clock, with ours.
constexpr std::array<std::pair<unsigned long long, std::uint32_t>, 3> throttle_reasons{
    {{0x04, BH_THROTTLED_BY_POWER},
     {0x20 | 0x40, BH_THROTTLED_BY_HEAT},
     {0x08 | 0x80, BH_THROTTLED_BY_HARDWARE}}};

class Monitor {
public:
  explicit Monitor(const bh_device& device)
      : library_(dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL)) {
    if (library_ == nullptr || ask("nvmlInit_v2") != success) {
      throw Unsupported("NVML is not available");
    }
    // NVML counts cards in its own order, and ignores CUDA_VISIBLE_DEVICES.
    const std::string bus = collect_properties(device.table->describe, device.self)["pci_bus"];
    if (ask("nvmlDeviceGetHandleByPciBusId_v2", bus.c_str(), &card_) != success) {
      throw Unsupported("NVML does not know the card at " + bus);
    }
  }

  void describe(const bh_property_sink* sink) {
    Properties properties;
    if (std::array<char, 96> version{};
        ask("nvmlSystemGetDriverVersion", version.data(), unsigned{version.size()}) == success) {
      properties["driver"] = version.data();
    }
    if (const auto limit = number<unsigned>("nvmlDeviceGetEnforcedPowerLimit")) {
      properties["power_limit_watts"] = std::to_string(limit / 1000);
    }
    if (const auto most = number<unsigned>("nvmlDeviceGetMaxClockInfo", multiprocessor_clock)) {
      properties["max_clock_mhz"] = std::to_string(most);
    }
    send_properties(properties, sink);
  }

  void read(bh_reading* reading) {
    reading->clock_mhz = number<unsigned>("nvmlDeviceGetClockInfo", multiprocessor_clock);
    const auto reasons = number<unsigned long long>("nvmlDeviceGetCurrentClocksThrottleReasons");
    for (const auto& [theirs, ours] : throttle_reasons) {
      reading->throttled |= (reasons & theirs) != 0 ? ours : 0;
    }
    reading->watts = number<unsigned>("nvmlDeviceGetPowerUsage") / 1e3;
    reading->joules =
        static_cast<double>(number<unsigned long long>("nvmlDeviceGetTotalEnergyConsumption")) /
        1e3;
    unsigned count = 0;
    if (ask("nvmlDeviceGetComputeRunningProcesses_v3", card_, &count, nullptr) ==
        insufficient_size) {
      reading->processes = count;
    }
  }

private:
  template <class... Args> int ask(const char* name, Args... args) const {
    void* function = dlsym(library_, name);
    return function != nullptr ? reinterpret_cast<int (*)(Args...)>(function)(args...) : -1;
  }

  /// 0 where the card or the driver does not tell.
  template <class T> T number(const char* name, auto... args) const {
    T value = 0;
    return ask(name, card_, args..., &value) == success ? value : 0;
  }

  void* library_;
  void* card_ = nullptr;
};

constexpr bh_monitor_table table{
    .create =
        [](const bh_device* device, void** self, bh_error* error) {
          return guard(error, [&] { *self = new Monitor(read_descriptor(device)); });
        },
    .destroy = [](void* self) { delete static_cast<Monitor*>(self); },
    .describe = Entry<&Monitor::describe>::unchecked,
    .read = Entry<&Monitor::read>::checked};

} // namespace
} // namespace bh::nvml

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::nvml::table>({.name = "nvml",
                                               .version = BH_VERSION,
                                               .description = "A GPU's clock, power and throttling",
                                               .device = "cuda"});
}
