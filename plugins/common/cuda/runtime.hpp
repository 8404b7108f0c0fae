// Errors and handles of the CUDA runtime.
#pragma once

#include <bench_host/error.hpp>

#include <cuda_runtime_api.h>

#include <memory>
#include <type_traits>

namespace bh::cuda {

inline void check(cudaError_t status, const char* what) {
  if (status != cudaSuccess) {
    cudaGetLastError(); // Or the next launch would be blamed for it.
    throw Error(std::string(what) + ": " + cudaGetErrorString(status),
                status == cudaErrorMemoryAllocation ? BH_OUT_OF_MEMORY : BH_FAILED);
  }
}

inline cudaStream_t native(bh_stream stream) { return reinterpret_cast<cudaStream_t>(stream); }

template <auto Destroy> struct Destroyer {
  void operator()(auto* handle) const { Destroy(handle); }
};

/// Owns a handle of any NVIDIA library.
template <class Raw, auto Destroy>
using Handle = std::unique_ptr<std::remove_pointer_t<Raw>, Destroyer<Destroy>>;

using Stream = Handle<cudaStream_t, cudaStreamDestroy>;
using Event = Handle<cudaEvent_t, cudaEventDestroy>;
using GraphExec = Handle<cudaGraphExec_t, cudaGraphExecDestroy>;

enum class Priority : std::uint8_t { low, high };

inline Stream make_stream(Priority priority) {
  int low = 0;
  int high = 0;
  check(cudaDeviceGetStreamPriorityRange(&low, &high), "cudaDeviceGetStreamPriorityRange");
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking,
                                     priority == Priority::high ? high : low),
        "cudaStreamCreate");
  return Stream(stream);
}

inline Event make_event(unsigned flags = cudaEventDefault) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "cudaEventCreate");
  return Event(event);
}

inline void record(const Event& event, cudaStream_t stream) {
  check(cudaEventRecord(event.get(), stream), "cudaEventRecord");
}

inline void wait(cudaStream_t stream, const Event& event) {
  check(cudaStreamWaitEvent(stream, event.get()), "cudaStreamWaitEvent");
}

inline float elapsed_ms(cudaEvent_t begin, cudaEvent_t end) {
  float ms = 0;
  check(cudaEventSynchronize(end), "waiting for the GPU");
  check(cudaEventElapsedTime(&ms, begin, end), "cudaEventElapsedTime");
  return ms;
}

inline void begin_capture(cudaStream_t stream) {
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "starting a capture");
}

inline GraphExec end_capture(cudaStream_t stream) {
  cudaGraph_t captured = nullptr;
  check(cudaStreamEndCapture(stream, &captured), "capturing a CUDA graph");
  const Handle<cudaGraph_t, cudaGraphDestroy> graph(captured);
  cudaGraphExec_t replay = nullptr;
  check(cudaGraphInstantiateWithFlags(&replay, captured, cudaGraphInstantiateFlagUseNodePriority),
        "cudaGraphInstantiate");
  return GraphExec(replay);
}

inline cudaDeviceProp device_properties(int index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "cudaGetDeviceProperties");
  return properties;
}

} // namespace bh::cuda
