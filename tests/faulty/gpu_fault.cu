// A gradient reset with a planted fault on the GPU.
#include <bench_host/device.hpp>
#include <bench_host/plugin.hpp>

namespace {

__global__ void write_to(int* place) { *place = 1; }

constexpr bh_grad_reset_table table{.write_mode = BH_OVERWRITE,
                                    .create =
                                        [](const bh_device* device, const bh_options* options,
                                           const bh_trainables*, void**, bh_error* error) {
                                          return bh::guard(error, [&] {
                                            if (bh::Options(options).text("fault") == "memory") {
                                              bh::Device(device).allocate(std::uint64_t{1} << 44);
                                            }
                                          });
                                        },
                                    .destroy = nullptr,
                                    .reset = [](void*, const bh_device*, const bh_trainables*,
                                                bh_stream stream, bh_error*) -> bh_status {
                                      write_to<<<1, 1, 0, reinterpret_cast<cudaStream_t>(stream)>>>(
                                          nullptr);
                                      return BH_OK;
                                    }};

constexpr bh_option_spec fault = bh::choice("fault", "access", "access memory", "What goes wrong");

} // namespace

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<table>(
      {.name = "gpu_fault", .device = "cuda", .options = {&fault, 1}});
}
