// An NVIDIA GPU as a device.
#include "common/device_table.hpp"
#include "devices/cuda/diagnosis.hpp"
#include "devices/cuda/recipe.hpp"
#include "devices/cuda/step_kernels.hpp"
#include "devices/memory_tracker.hpp"

#include <bench_host/plugin.hpp>

#include <array>

namespace bh::cuda {
namespace {

cudaEvent_t native(bh_event event) { return reinterpret_cast<cudaEvent_t>(event); }
cudaGraphExec_t native(bh_replay replay) { return reinterpret_cast<cudaGraphExec_t>(replay); }
using cuda::native;

int device_attribute(cudaDeviceAttr attribute, int index) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, index), "cudaDeviceGetAttribute");
  return value;
}

int driver_version() {
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
  return driver;
}

/// Under MPS, processes share the server's context, whatever the mode.
bool admits_one_process(int index) {
  const bool exclusive =
      device_attribute(cudaDevAttrComputeMode, index) == cudaComputeModeExclusiveProcess;
#if CUDART_VERSION >= 12040
  int shared = 0;
  if (exclusive && cudaDeviceGetAttribute(&shared, cudaDevAttrMpsEnabled, index) != cudaSuccess) {
    cudaGetLastError(); // An older driver does not know the attribute.
  }
  return exclusive && shared == 0;
#else
  return exclusive;
#endif
}

class CudaDevice : public StepKernels {
public:
  static std::int32_t count() {
    int driver = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
      throw Unsupported("no NVIDIA driver is installed");
    }
    int devices = 0;
    if (const cudaError_t status = cudaGetDeviceCount(&devices); status != cudaSuccess) {
      throw Unsupported(status == cudaErrorInsufficientDriver
                            ? why_driver_is_too_old(driver, CUDART_VERSION)
                            : cudaGetErrorString(status));
    }
    return devices;
  }

  explicit CudaDevice(std::int32_t index) : index_(index) {
    const cudaError_t selected = cudaSetDevice(index);
    if (selected == cudaErrorDevicesUnavailable) {
      throw Error(why_card_is_busy);
    }
    check(selected, "selecting the GPU");
    const cudaError_t loaded = load_one_kernel();
    if (loaded != cudaSuccess && loaded != cudaErrorMemoryAllocation) {
      const cudaDeviceProp gpu = device_properties(index);
      throw Unsupported(why_kernels_do_not_load(gpu.name, 10 * gpu.major + gpu.minor,
                                                driver_version(), CUDART_VERSION,
                                                cudaGetErrorString(loaded)));
    }
    check(loaded, "loading a kernel");
  }

  void describe(const bh_property_sink* sink) {
    const cudaDeviceProp gpu = device_properties(index_);
    std::array<char, 32> bus{};
    check(cudaDeviceGetPCIBusId(bus.data(), bus.size(), index_), "cudaDeviceGetPCIBusId");
    send_properties(
        {{"name", gpu.name},
         {"pci_bus", bus.data()},
         {"compute_capability", std::to_string(gpu.major) + "." + std::to_string(gpu.minor)},
         {"multiprocessors", std::to_string(gpu.multiProcessorCount)},
         {"memory_mib", std::to_string(gpu.totalGlobalMem >> 20)},
         {"cuda_driver", version_text(driver_version())},
         {"cuda_runtime", version_text(CUDART_VERSION)}},
        sink);
    if (admits_one_process(index_)) {
      send_properties({{"exclusive_process", "true"}}, sink);
    }
  }

  void allocate(std::uint64_t bytes, void** memory) {
    const std::string what = "allocating " + std::to_string(bytes >> 20) + " MiB on the GPU";
    check(cudaMalloc(memory, bytes), what.c_str());
    memory_.add(*memory, bytes);
  }

  void release(void* memory) {
    memory_.remove(memory);
    cudaFree(memory);
  }

  void take_memory_use(bh_memory_use* use) { *use = memory_.take(); }

  void copy(void* to, const void* from, std::uint64_t bytes, bh_stream stream) {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, native(stream)), "copying");
  }

  void fill(void* to, std::uint8_t byte, std::uint64_t bytes, bh_stream stream) {
    check(cudaMemsetAsync(to, byte, bytes, native(stream)), "filling");
  }

  // High, so that the step's critical path goes ahead of a backend's side streams.
  void create_stream(bh_stream* stream) {
    *stream = reinterpret_cast<bh_stream>(make_stream(Priority::high).release());
  }

  void destroy_stream(bh_stream stream) { cudaStreamDestroy(native(stream)); }

  void synchronize(bh_stream stream) {
    check(cudaStreamSynchronize(native(stream)), "waiting for the GPU");
  }

  void create_event(bh_event* event) {
    *event = reinterpret_cast<bh_event>(make_event().release());
  }
  void destroy_event(bh_event event) { cudaEventDestroy(native(event)); }

  void record_event(bh_event event, bh_stream stream) {
    cudaStreamCaptureStatus capture{};
    check(cudaStreamIsCapturing(native(stream), &capture), "cudaStreamIsCapturing");
    const unsigned flags =
        capture == cudaStreamCaptureStatusActive ? cudaEventRecordExternal : cudaEventRecordDefault;
    check(cudaEventRecordWithFlags(native(event), native(stream), flags), "cudaEventRecord");
  }

  void elapsed_ms(bh_event begin, bh_event end, double* ms) {
    *ms = cuda::elapsed_ms(native(begin), native(end));
  }

  void begin_capture(bh_stream stream) { cuda::begin_capture(native(stream)); }

  void end_capture(bh_stream stream, bh_replay* replay) {
    *replay = reinterpret_cast<bh_replay>(cuda::end_capture(native(stream)).release());
  }

  void launch_replay(bh_replay replay, bh_stream stream) {
    check(cudaGraphLaunch(native(replay), native(stream)), "replaying a CUDA graph");
  }

  void destroy_replay(bh_replay replay) { cudaGraphExecDestroy(native(replay)); }

private:
  std::int32_t index_;
  MemoryTracker memory_;
};

constexpr bh_device_table table = [] {
  bh_device_table made = device_table<CudaDevice>();
  made.begin_capture = Entry<&CudaDevice::begin_capture>::checked;
  made.end_capture = Entry<&CudaDevice::end_capture>::checked;
  made.launch_replay = Entry<&CudaDevice::launch_replay>::checked;
  made.destroy_replay = Entry<&CudaDevice::destroy_replay>::unchecked;
  return made;
}();

constexpr bh_feed_table feed_table{Entry<&CudaDevice::load_column>::checked};
constexpr bh_augment_table augment_table{Entry<&CudaDevice::load_augmented>::checked};

} // namespace
} // namespace bh::cuda

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::cuda::table, bh::cuda::feed_table, bh::cuda::augment_table,
                             bh::cuda::recipe_table>(
      {.name = "cuda", .version = BH_VERSION, .description = "An NVIDIA GPU"});
}
