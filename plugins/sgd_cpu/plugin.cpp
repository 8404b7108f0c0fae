#include "common/optimizers/on_cpu.hpp"
#include "common/optimizers/sgd.hpp"

const bh_plugin* bh_plugin_entry() {
  return bh::describe_optimizer<bh::cpu::Optimizer, bh::Sgd>("cpu");
}
