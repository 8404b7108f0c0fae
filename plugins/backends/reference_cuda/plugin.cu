// The oracle on the GPU. It computes in fp64 and rounds only where the graph stores a narrower
// tensor. It shares no kernel with the backends that it checks.
#include "backends/reference_cuda/batch_norm.cuh"
#include "backends/reference_cuda/broadcast.cuh"
#include "backends/reference_cuda/checker.hpp"
#include "backends/reference_cuda/convolution.hpp"
#include "backends/reference_cuda/elementwise.cuh"
#include "backends/reference_cuda/indexing.cuh"
#include "backends/reference_cuda/loss.cuh"
#include "backends/reference_cuda/matrix_ops.cuh"
#include "backends/reference_cuda/norms.cuh"
#include "backends/reference_cuda/pooling.cuh"

namespace bh::reference_cuda {
namespace {

Ops all_ops(const Device& device) {
  require_gpu(device);
  Ops ops = product_ops();
  ops.merge(matrix_ops());
  ops.merge(elementwise_ops());
  ops.merge(broadcast_ops());
  ops.merge(indexing_ops());
  ops.merge(batch_norm_ops());
  ops.merge(norm_ops());
  ops.merge(pooling_ops());
  ops.merge(loss_ops());
  return ops;
}

struct Reference : OpBackend {
  Reference(const Device& device, const Options&)
      : OpBackend(all_ops(device), BH_PLAN_REPLAYABLE) {}
};

} // namespace
} // namespace bh::reference_cuda

const bh_plugin* bh_plugin_entry() {
  using namespace bh::reference_cuda;
  return bh::describe_plugin<bh::backend_table<Reference>, checker_table>(
      {.name = "reference_cuda",
       .version = BH_VERSION,
       .description = "Plain fp64 kernels: the oracle on the GPU",
       .device = "cuda"});
}
