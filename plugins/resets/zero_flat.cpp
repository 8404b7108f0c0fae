#include <bench_host/device.hpp>
#include <bench_host/plugin.hpp>

namespace {

bh_status reset(void*, const bh_device* device, const bh_trainables* trainables, bh_stream stream,
                bh_error* error) {
  return bh::guard(error, [&] {
    for (std::uint64_t i = 0; i < trainables->gradient_arena_count; ++i) {
      bh::Device(device).clear(trainables->gradient_arenas[i], stream);
    }
  });
}

constexpr bh_grad_reset_table table{BH_ADD, nullptr, nullptr, reset};

} // namespace

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<table>(
      {.name = "zero_flat",
       .version = BH_VERSION,
       .description = "One fill per gradient arena, then backward adds"});
}
