// Records every kernel, copy and fill of the process through CUPTI, and marks ranges for Nsight
// through NVTX.
#include "common/device_table.hpp"

#include <bench_host/plugin.hpp>

#include <cupti.h>
#include <nvtx3/nvToolsExt.h>

#include <chrono>
#include <cstdlib>
#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

namespace bh {
namespace {

constexpr std::size_t buffer_bytes = 4 << 20;
constexpr auto range_kind = CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0;

// Not plain KERNEL, which would run kernels one at a time.
constexpr CUpti_ActivityKind device_kinds[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET};
// These tie a launch to its range. They slow launches down, so they wait for the first range.
constexpr CUpti_ActivityKind host_kinds[] = {CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION,
                                             CUPTI_ACTIVITY_KIND_RUNTIME,
                                             CUPTI_ACTIVITY_KIND_DRIVER};

void check(CUptiResult status, const char* what) {
  if (status != CUPTI_SUCCESS) {
    const char* text = "unknown error";
    cuptiGetResultString(status, &text);
    throw Unsupported(std::string("CUPTI, ") + what + ": " + text);
  }
}

struct Record {
  std::int32_t kind;
  std::string name;
  std::uint64_t begin;
  std::uint64_t end;
  std::uint32_t launch;
  std::uint32_t stream;
};

struct Records {
  std::vector<Record> done;
  std::unordered_map<std::uint32_t, std::uint64_t> ranges; ///< By launch.
  std::uint64_t lost = 0;

  template <class Raw> void add(std::int32_t kind, const char* name, const Raw& raw) {
    if (raw.start == 0 || raw.end < raw.start) {
      ++lost;
    } else {
      done.push_back(
          {kind, name != nullptr ? name : "", raw.start, raw.end, raw.correlationId, raw.streamId});
    }
  }

  /// Newer toolkits' records begin with the fields of these.
  void add(const CUpti_Activity* record) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      const auto& kernel = *reinterpret_cast<const CUpti_ActivityKernel9*>(record);
      add(BH_KERNEL, kernel.name, kernel);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
      const auto& copy = *reinterpret_cast<const CUpti_ActivityMemcpy5*>(record);
      add(BH_COPY,
          copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD   ? "CUDA memcpy HtoD"
          : copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH ? "CUDA memcpy DtoH"
          : copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOD ? "CUDA memcpy DtoD"
                                                             : "CUDA memcpy",
          copy);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
      add(BH_FILL, "CUDA memset", *reinterpret_cast<const CUpti_ActivityMemset4*>(record));
    } else if (record->kind == CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION) {
      const auto& link = *reinterpret_cast<const CUpti_ActivityExternalCorrelation*>(record);
      ranges[link.correlationId] = link.externalId;
    }
  }
};

/// CUPTI delivers from a thread of its own, and may still do so while the process exits.
struct Collected {
  std::mutex mutex;
  Records records;
};

Collected& collected() {
  static auto* const kept = new Collected;
  return *kept;
}

void CUPTIAPI buffer_requested(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
  *buffer = static_cast<std::uint8_t*>(std::calloc(buffer_bytes, 1));
  *size = *buffer != nullptr ? buffer_bytes : 0;
  *max_records = 0;
}

void CUPTIAPI buffer_completed(CUcontext context, std::uint32_t stream, std::uint8_t* buffer,
                               std::size_t /*size*/, std::size_t used) {
  const std::lock_guard lock(collected().mutex);
  for (CUpti_Activity* record = nullptr;
       cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;) {
    collected().records.add(record);
  }
  std::size_t dropped = 0;
  cuptiActivityGetNumDroppedRecords(context, stream, &dropped);
  collected().records.lost += dropped;
  std::free(buffer);
}

class Profiler {
public:
  Profiler() = default;
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  ~Profiler() {
    for (const CUpti_ActivityKind kind : enabled_) {
      cuptiActivityDisable(kind);
    }
    if (subscriber_ != nullptr) {
      cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
      cuptiUnsubscribe(subscriber_);
    }
  }

  void start() {
    // There is one subscriber at most, so this fails under Nsight instead of disturbing it.
    const auto ignore = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {};
    check(cuptiSubscribe(&subscriber_, ignore, nullptr), "subscribing");
    check(cuptiActivityRegisterCallbacks(buffer_requested, buffer_completed),
          "registering buffers");
    for (const CUpti_ActivityKind kind : device_kinds) {
      check(enable(kind), "enabling records");
    }
    std::uint64_t now = 0;
    check(cuptiGetTimestamp(&now), "reading the clock");
    const std::chrono::nanoseconds steady = std::chrono::steady_clock::now().time_since_epoch();
    clock_shift_ = steady.count() - static_cast<std::int64_t>(now);
    started_ = true;
  }

  void begin_range(std::uint64_t range, const char* name) {
    nvtxRangePushA(name);
    if (started_ && enabled_.size() == std::size(device_kinds)) {
      for (const CUpti_ActivityKind kind : host_kinds) {
        enable(kind);
      }
    }
    if (started_) {
      cuptiActivityPushExternalCorrelationId(range_kind, range);
    }
  }

  void end_range() {
    if (std::uint64_t range = 0; started_) {
      cuptiActivityPopExternalCorrelationId(range_kind, &range);
    }
    nvtxRangePop();
  }

  void collect(const bh_activity_sink* sink, std::uint64_t* lost) {
    check(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED), "collecting records");
    const std::lock_guard lock(collected().mutex);
    Records records = std::exchange(collected().records, {});
    for (const Record& record : records.done) {
      const bh_activity activity{sizeof activity,
                                 record.kind,
                                 record.name.c_str(),
                                 static_cast<std::int64_t>(record.begin) + clock_shift_,
                                 static_cast<std::int64_t>(record.end) + clock_shift_,
                                 records.ranges[record.launch],
                                 record.stream};
      sink->put(sink->user, &activity);
    }
    *lost = records.lost;
  }

private:
  CUptiResult enable(CUpti_ActivityKind kind) {
    return cuptiActivityEnable(enabled_.emplace_back(kind));
  }

  CUpti_SubscriberHandle subscriber_ = nullptr;
  std::vector<CUpti_ActivityKind> enabled_;
  std::int64_t clock_shift_ = 0;
  bool started_ = false;
};

constexpr bh_profiler_table table{
    .create = [](const bh_device*, void** self,
                 bh_error* error) { return guard(error, [&] { *self = new Profiler; }); },
    .destroy = [](void* self) { delete static_cast<Profiler*>(self); },
    .start = Entry<&Profiler::start>::checked,
    .begin_range = Entry<&Profiler::begin_range>::unchecked,
    .end_range = Entry<&Profiler::end_range>::unchecked,
    .collect = Entry<&Profiler::collect>::checked};

} // namespace
} // namespace bh

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::table>(
      {.name = "cupti",
       .version = BH_VERSION,
       .description = "Kernel times through CUPTI, and NVTX ranges",
       .device = "cuda"});
}
