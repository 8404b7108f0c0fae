// Launching kernels. In a graph on Hopper, each may start while the one before it is still running
// (programmatic dependent launch), which hides its start-up.
#pragma once

#include "common/cuda/runtime.hpp"

#include <algorithm>
#include <array>

namespace bh::cuda {

/// Every kernel calls this before it touches global memory, and before any of its threads returns.
__device__ inline void wait_for_prior_grids() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Once every block has called this or ended, the next kernel's blocks may become resident.
__device__ inline void launch_dependent_grids() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// Harmless at any time: L2 is coherent.
__device__ inline void prefetch_to_l2(const void* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

struct LaunchConfig {
  dim3 blocks;
  dim3 threads;
  int shared_bytes = 0;
  bool early = true;      ///< Its blocks may become resident before the previous kernel ends.
  bool clustered = false; ///< Its blocks along y form clusters.
};

/// Only in a capture: other launches do not overlap, so that a profiler can time each.
inline bool may_start_early(const void* kernel, cudaStream_t stream) {
  cudaStreamCaptureStatus capture{};
  check(cudaStreamIsCapturing(stream, &capture), "cudaStreamIsCapturing");
  if (capture != cudaStreamCaptureStatusActive) {
    return false;
  }
  cudaFuncAttributes built{};
  check(cudaFuncGetAttributes(&built, kernel), "cudaFuncGetAttributes");
  return built.ptxVersion >= 90; // Code for an older card does not wait, even on a newer one.
}

template <class... Parameters>
void launch(void (*kernel)(Parameters...), const LaunchConfig& grid, cudaStream_t stream,
            const auto&... arguments) {
  if (grid.shared_bytes > 0) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               grid.shared_bytes),
          "reserving shared memory");
  }
  std::array<cudaLaunchAttribute, 2> attributes{};
  unsigned count = 0;
  if (grid.early && may_start_early(reinterpret_cast<const void*>(kernel), stream)) {
    attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[count++].val.programmaticStreamSerializationAllowed = 1;
  }
  if (grid.clustered) {
    attributes[count].id = cudaLaunchAttributeClusterDimension;
    attributes[count++].val.clusterDim = {1, grid.blocks.y, 1};
  }
  const cudaLaunchConfig_t config{
      grid.blocks, grid.threads,      static_cast<std::size_t>(grid.shared_bytes),
      stream,      attributes.data(), count};
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

inline constexpr int flat_block = 256;

template <class Body> __global__ void for_each_index(std::int64_t count, Body body) {
  wait_for_prior_grids();
  launch_dependent_grids();
  const std::int64_t step = std::int64_t{gridDim.x} * flat_block;
  for (std::int64_t i = std::int64_t{blockIdx.x} * flat_block + threadIdx.x; i < count; i += step) {
    body(i);
  }
}

/// Runs body(i) on the GPU for each i below `count`.
template <class Body> void launch_flat(std::int64_t count, cudaStream_t stream, const Body& body) {
  const auto blocks = std::clamp<std::int64_t>((count + flat_block - 1) / flat_block, 1, 1 << 20);
  launch(for_each_index<Body>, {static_cast<unsigned>(blocks), flat_block}, stream, count, body);
}

} // namespace bh::cuda
