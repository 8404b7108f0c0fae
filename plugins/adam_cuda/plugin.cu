#include "common/optimizers/adam.hpp"
#include "common/optimizers/on_cuda.cuh"

const bh_plugin* bh_plugin_entry() {
  return bh::describe_optimizer<bh::cuda::Optimizer, bh::Adam>("cuda");
}
