// The CPU's plugin BH_REAL_PLUGIN under the GPU's name. As a device it has two cards, which these
// variables change:
//   PRETEND_GPU=no_kernels  the second is too new for the build and the driver
//   PRETEND_GPU=exclusive   one process at a time may open each, by a lock in the working folder
//   PRETEND_GPU_MIB=N       each has that much memory
#include "devices/cuda/diagnosis.hpp"
#include "devices/memory_tracker.hpp"

#include <bench_host/plugin.hpp>

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>

namespace {

bh_plugin real;
bh_device_table real_device;
std::int32_t opened = 0;
bh::MemoryTracker memory;

std::string variable(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? text : "";
}

void open_card(std::int32_t index, void** self) {
  opened = index;
  if (variable("PRETEND_GPU") == "no_kernels" && index == 1) {
    throw bh::Unsupported(
        bh::cuda::why_kernels_do_not_load("pretend GPU", 120, 13020, 13030, "error 222"));
  }
  if (variable("PRETEND_GPU") == "exclusive") {
    static const int lock =
        open(("card" + std::to_string(index)).c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600);
    if (flock(lock, LOCK_EX | LOCK_NB) != 0) {
      throw bh::Error(bh::cuda::why_card_is_busy);
    }
  }
  bh::call(real_device.open, 0, self);
}

void describe_card(void*, const bh_property_sink* sink) {
  bh::Properties about{{"name", "pretend GPU"}, {"card", std::to_string(opened)}};
  if (variable("PRETEND_GPU") == "exclusive") {
    about["exclusive_process"] = "true";
  }
  if (!variable("PRETEND_GPU_MIB").empty()) {
    about["memory_mib"] = variable("PRETEND_GPU_MIB");
  }
  bh::send_properties(about, sink);
}

void allocate(void* self, std::uint64_t bytes, void** made) {
  const std::string mib = variable("PRETEND_GPU_MIB");
  if (!mib.empty() && memory.take().allocated + bytes > std::stoul(mib) << 20) {
    throw bh::Error("the pretend GPU is full", BH_OUT_OF_MEMORY);
  }
  bh::call(real_device.allocate, self, bytes, made);
  memory.add(*made, bytes);
}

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
    return bh::guard(error, [&] { open_card(index, self); });
  };
  device.describe = describe_card;
  device.allocate = [](void* self, std::uint64_t bytes, void** made, bh_error* error) {
    return bh::guard(error, [&] { allocate(self, bytes, made); });
  };
  device.release = [](void* self, void* made) {
    memory.remove(made);
    real_device.release(self, made);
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
