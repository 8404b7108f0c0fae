#include "common/optimizers/adam.hpp"
#include "common/optimizers/on_cpu.hpp"

const bh_plugin* bh_plugin_entry() {
  return bh::describe_optimizer<bh::cpu::Optimizer, bh::Adam>("cpu");
}
