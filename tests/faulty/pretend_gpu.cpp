// The CPU's plugin BH_REAL_PLUGIN under the GPU's name. As a device it has two cards.
#include <bench_host/plugin.hpp>

#include <dlfcn.h>

namespace {

bh_plugin real;
bh_device_table real_device;
std::int32_t opened = 0;

const void* get_table(const char* name) {
  const void* table = real.get_table(name);
  if (table == nullptr || std::strcmp(name, BH_DEVICE_TABLE) != 0) {
    return table;
  }
  static bh_device_table device = real_device = *static_cast<const bh_device_table*>(table);
  device.count = [](std::int32_t* devices, bh_error*) -> bh_status {
    *devices = 2;
    return BH_OK;
  };
  device.open = [](std::int32_t index, void** self, bh_error* error) {
    opened = index;
    return real_device.open(0, self, error);
  };
  device.describe = [](void*, const bh_property_sink* sink) {
    bh::send_properties({{"name", "pretend GPU"}, {"card", std::to_string(opened)}}, sink);
  };
  return &device;
}

} // namespace

const bh_plugin* bh_plugin_entry() {
  void* entry = dlsym(dlopen(BH_REAL_PLUGIN, RTLD_NOW), "bh_plugin_entry");
  static bh_plugin plugin = real = *reinterpret_cast<decltype(&bh_plugin_entry)>(entry)();
  (real.device == nullptr ? plugin.name : plugin.device) = "cuda";
  plugin.get_table = get_table;
  return &plugin;
}
