#include <bench_host/plugin.hpp>

constexpr bh_grad_reset_table table{BH_ADD, nullptr, nullptr, nullptr};

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<table>(
      {.name = "never",
       .version = BH_VERSION,
       .description = "No reset: gradients pile up until an overflow"});
}
