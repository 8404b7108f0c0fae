// A gradient reset that only keeps the GPU waiting, to plant a slowdown of a known size.
#include "waiting.cuh"

#include <bench_host/plugin.hpp>

#include <array>

namespace {

__global__ void wait_for(std::uint64_t ns) { bh::wait_ns(ns); }

constexpr bh_grad_reset_table table{
    .write_mode = BH_OVERWRITE,
    .create =
        [](const bh_device*, const bh_options* options, const bh_trainables*, void** self,
           bh_error* error) {
          return bh::guard(error, [&] { *self = new double(bh::Options(options).number("ms")); });
        },
    .destroy = [](void* self) { delete static_cast<double*>(self); },
    .reset = [](void* self, const bh_device*, const bh_trainables*, bh_stream stream,
                bh_error*) -> bh_status {
      wait_for<<<1, 1, 0, reinterpret_cast<cudaStream_t>(stream)>>>(
          static_cast<std::uint64_t>(1e6 * *static_cast<double*>(self)));
      return BH_OK;
    }};

constexpr std::array declared_options{bh::option(BH_OPTION_REAL, "ms", "0", "How long", 0, 1000)};

} // namespace

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<table>(
      {.name = "delay", .device = "cuda", .options = declared_options});
}
