// Presents a node's tensors to its kernels as dense channels-last doubles, copying those that are
// stored otherwise.
#pragma once

#include "common/cuda/runtime.hpp"

#include <bench_host/op_backend.hpp>

namespace bh::reference_cuda {

struct Array {
  Shape shape;
  double* data = nullptr;
};

struct Arrays {
  std::vector<Array> in;
  std::vector<Array> out;
  double* scratch = nullptr;
  const bh_step_state* state = nullptr;
  cudaStream_t stream = nullptr;
};

using Launch = std::function<void(const Arrays&)>;

/// `launch` gets `scratch_bytes` of scratch.
Kernel staged_kernel(const Graph& graph, const Node& node, Launch launch,
                     std::uint64_t scratch_bytes = 0);

} // namespace bh::reference_cuda
