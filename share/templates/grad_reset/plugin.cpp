// Clears the gradients before each step, from the last to the first. It works on any device.
#include <bench_host/optimizer.hpp>

namespace {

bh_status reset(void* /*self*/, const bh_device* device, const bh_trainables* trainables,
                bh_stream stream, bh_error* error) {
  return bh::guard(error, [&] {
    const std::vector<bh_parameter> parameters = bh::read_parameters(trainables);
    for (auto next = parameters.rbegin(); next != parameters.rend(); ++next) {
      bh::Device(device).clear(next->gradient, stream);
    }
  });
}

// After it, the backward pass adds. With BH_OVERWRITE there would be nothing to clear.
constexpr bh_grad_reset_table table{BH_ADD, nullptr, nullptr, reset};

} // namespace

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<table>(
      {.name = "my_plugin", .version = "0.1", .description = "My own gradient reset"});
}
