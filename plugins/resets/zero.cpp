#include <bench_host/optimizer.hpp>
#include <bench_host/plugin.hpp>

namespace {

bh_status reset(void*, const bh_device* device, const bh_trainables* trainables, bh_stream stream,
                bh_error* error) {
  return bh::guard(error, [&] {
    for (const bh_parameter& parameter : bh::read_parameters(trainables)) {
      bh::Device(device).clear(parameter.gradient, stream);
    }
  });
}

constexpr bh_grad_reset_table table{BH_ADD, nullptr, nullptr, reset};

} // namespace

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<table>({.name = "zero",
                                     .version = BH_VERSION,
                                     .description = "One fill per gradient, then backward adds"});
}
