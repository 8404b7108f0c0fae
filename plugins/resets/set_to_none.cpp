#include <bench_host/plugin.hpp>

constexpr bh_grad_reset_table table{BH_OVERWRITE, nullptr, nullptr, nullptr};

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<table>({.name = "set_to_none",
                                     .version = BH_VERSION,
                                     .description = "No fill: backward overwrites"});
}
