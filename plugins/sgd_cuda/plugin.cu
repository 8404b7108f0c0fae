#include "common/optimizers/on_cuda.cuh"
#include "common/optimizers/sgd.hpp"

const bh_plugin* bh_plugin_entry() {
  return bh::describe_optimizer<bh::cuda::Optimizer, bh::Sgd>("cuda");
}
