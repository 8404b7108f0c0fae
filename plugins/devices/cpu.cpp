// The CPU as a device. All work is done by the time a call returns, so streams are empty handles.
#include "common/device_table.hpp"
#include "devices/cpu_recipe.hpp"
#include "devices/memory_tracker.hpp"
#include "devices/step_state.hpp"

#include <bench_host/device.hpp>
#include <bench_host/host_memory.hpp>
#include <bench_host/input_pipeline.hpp>
#include <bench_host/numeric.hpp>
#include <bench_host/plugin.hpp>

#include <omp.h>

#include <chrono>
#include <cstdlib>
#include <fstream>

struct bh_event_s {
  std::chrono::steady_clock::time_point time;
};

namespace bh {
namespace {

/// Calls body(offset, bytes) for each part, in parallel.
template <class Body> void in_parts(std::uint64_t bytes, Body body) {
  constexpr std::uint64_t part = 1 << 20;
#pragma omp parallel for if (bytes > part)
  for (std::uint64_t at = 0; at < bytes; at += part) {
    body(at, std::min(part, bytes - at));
  }
}

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (const auto colon = line.find(": ");
        line.starts_with("model name") && colon != std::string::npos) {
      return line.substr(colon + 2);
    }
  }
  return "CPU";
}

/// With a bh_augmentation, or with none.
template <class T, class... Augmentation>
void gather(const bh_batch_request& request, const Augmentation&... augmentation) {
  const std::int64_t* strides = request.layout.strides;
#pragma omp parallel for
  for (std::int64_t n = 0; n < request.dims[0]; ++n) {
    const Sample sample = draw_sample(request, request.state->cursor + n, augmentation...);
    request.out_labels[n] = request.labels[sample.image];
    T* image = static_cast<T*>(request.out_images) + n * strides[0];
    for (std::int64_t y = 0; y < request.dims[2]; ++y) {
      for (std::int64_t x = 0; x < request.dims[3]; ++x) {
        for (std::int64_t c = 0; c < request.dims[1]; ++c) {
          image[c * strides[1] + y * strides[2] + x * strides[3]] =
              convert<T>(sample_value<double>(request, sample, c, y, x, augmentation...));
        }
      }
    }
  }
}

template <class T> void gather(const bh_feed_request& request) {
  using Stored = std::conditional_t<std::is_integral_v<T>, std::int32_t, float>;
  const std::int64_t elements = request.from.strides[0];
#pragma omp parallel for if (request.to.dims[0] * elements > 16384)
  for (std::int64_t n = 0; n < request.to.dims[0]; ++n) {
    const Stored* sample = static_cast<const Stored*>(request.from.data) + column_start(request, n);
    for (std::int64_t i = 0; i < elements; ++i) {
      static_cast<T*>(request.to.data)[batch_place(request, n, i)] = convert<T>(sample[i]);
    }
  }
}

template <class T> bool all_finite(const T* values, std::uint64_t count) {
  int faults = 0;
#pragma omp parallel for simd reduction(| : faults)
  for (std::uint64_t i = 0; i < count; ++i) {
    if constexpr (std::is_same_v<T, Half>) {
      faults |= (values[i].bits & 0x7C00U) == 0x7C00U ? 1 : 0;
    } else {
      faults |= std::isfinite(+values[i]) ? 0 : 1;
    }
  }
  return faults == 0;
}

class CpuDevice {
public:
  static std::int32_t count() { return 1; }

  explicit CpuDevice(std::int32_t /*index*/) {}

  void describe(const bh_property_sink* sink) {
    send_properties(
        {{"name", processor_name()}, {"threads", std::to_string(omp_get_max_threads())}}, sink);
  }

  void allocate(std::uint64_t bytes, void** memory) {
    require_host_memory(bytes);
    *memory = std::aligned_alloc(256, round_up(static_cast<std::int64_t>(bytes), 256));
    if (*memory == nullptr) {
      throw Error("cannot allocate " + std::to_string(bytes >> 20) + " MiB", BH_OUT_OF_MEMORY);
    }
    memory_.add(*memory, bytes);
  }

  void release(void* memory) {
    memory_.remove(memory);
    std::free(memory);
  }

  void take_memory_use(bh_memory_use* use) { *use = memory_.take(); }

  void copy(void* to, const void* from, std::uint64_t bytes, bh_stream) {
    in_parts(bytes, [=](std::uint64_t at, std::uint64_t count) {
      std::memcpy(offset_by(to, at), static_cast<const char*>(from) + at, count);
    });
  }

  void fill(void* to, std::uint8_t byte, std::uint64_t bytes, bh_stream) {
    in_parts(bytes, [=](std::uint64_t at, std::uint64_t count) {
      std::memset(offset_by(to, at), byte, count);
    });
  }

  void create_stream(bh_stream* stream) { *stream = nullptr; }
  void destroy_stream(bh_stream) {}
  void synchronize(bh_stream) {}
  void create_event(bh_event* event) { *event = new bh_event_s; }
  void destroy_event(bh_event event) { delete event; }
  void record_event(bh_event event, bh_stream) { event->time = std::chrono::steady_clock::now(); }

  void elapsed_ms(bh_event begin, bh_event end, double* ms) {
    *ms = std::chrono::duration<double, std::milli>(end->time - begin->time).count();
  }

  void load_batch(const bh_batch_request* request, bh_stream) {
    with_type(request->dtype, [&](auto zero) { gather<decltype(zero)>(read_descriptor(request)); });
  }

  void load_augmented(const bh_batch_request* request, const bh_augmentation* augmentation,
                      bh_stream) {
    with_type(request->dtype, [&](auto zero) {
      gather<decltype(zero)>(read_descriptor(request), read_descriptor(augmentation));
    });
  }

  void load_column(const bh_feed_request* request, bh_stream) {
    with_type(request->to.dtype,
              [&](auto zero) { gather<decltype(zero)>(read_descriptor(request)); });
  }

  void finish_batch(const bh_batch_result* result, bh_step_state* state, bh_stream) {
    count_batch(read_descriptor(result), *state);
  }

  void find_overflow(const bh_span* values, bh_step_state* state, bh_stream) {
    with_type(values->dtype, [&](auto zero) {
      if (!all_finite(static_cast<const decltype(zero)*>(values->data), values->count)) {
        state->overflow = 1;
      }
    });
  }

  void clear_on_overflow(const bh_span* values, const bh_step_state* state, bh_stream) {
    if (state->overflow != 0) {
      std::memset(values->data, 0, values->count * bh_dtype_bytes(values->dtype));
    }
  }

  void finish_step(const bh_scaler_rule* rule, bh_step_state* state, bh_stream) {
    count_step(read_descriptor(rule), *state);
  }

private:
  MemoryTracker memory_;
};

constexpr bh_device_table table = device_table<CpuDevice>();
constexpr bh_feed_table feed_table{Entry<&CpuDevice::load_column>::checked};
constexpr bh_augment_table augment_table{Entry<&CpuDevice::load_augmented>::checked};

} // namespace
} // namespace bh

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::table, bh::feed_table, bh::augment_table, bh::cpu::recipe_table>(
      {.name = "cpu", .version = BH_VERSION, .description = "The host's processor"});
}
