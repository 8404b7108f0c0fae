// Replaces one op, ReLU, with a kernel of your own. The backend that the option "rest" names runs
// all the others. docs/ops.md lists the ops, with their inputs and outputs.
#include <bench_host/op_backend.hpp>

#include <cuda_runtime.h>

namespace {

constexpr int block = 256;

__global__ void relu(const float* x, float* y, std::int64_t count) {
  if (const std::int64_t i = std::int64_t{blockIdx.x} * block + threadIdx.x; i < count) {
    y[i] = x[i] <= 0 ? 0 : x[i];
  }
}

/// Called once for each node. The kernel that it returns runs in every step.
bh::Kernel prepare_relu(const bh::Graph& graph, const bh::Node& node, std::uint32_t /*flags*/) {
  const bh::Tensor& x = graph.input(node, 0);
  // A node that is refused goes to the rest.
  if (x.dtype != BH_F32) {
    node.refuse("only fp32 is supported");
  }
  // x and y have one layout, and ReLU keeps the zeros in its padding, so they can be seen as flat.
  // Other ops must follow tensor->layout.strides, and add to an output whose `add` is set.
  const auto run = [](const bh::OpCall& call) {
    const std::int64_t count = call.inputs[0].tensor->layout.extent;
    const auto* from = static_cast<const float*>(call.inputs[0].data);
    auto* to = static_cast<float*>(call.outputs[0].data);
    // Only enqueue, on the stream that is given: the host captures the step and replays it.
    const auto blocks = static_cast<unsigned>((count + block - 1) / block);
    relu<<<blocks, block, 0, reinterpret_cast<cudaStream_t>(call.stream)>>>(from, to, count);
    if (const cudaError_t status = cudaGetLastError(); status != cudaSuccess) {
      throw bh::Error(cudaGetErrorString(status));
    }
  };
  return {run, "my ReLU"};
}

struct Backend : bh::OpBackend {
  Backend(const bh::Device&, const bh::Options&)
      : OpBackend({{"relu", {{}, prepare_relu}}}, BH_PLAN_REPLAYABLE) {}
};

constexpr std::array options{
    bh::option(BH_OPTION_TEXT, "rest", "custom", "The backend for the other ops")};

} // namespace

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::backend_table<Backend>>({.name = "my_plugin",
                                                          .version = "0.1",
                                                          .description = "My own ReLU",
                                                          .device = "cuda",
                                                          .options = options});
}
