// The project's own kernels for every op. It links neither cuDNN nor cuBLAS.
#include "backends/custom/library.hpp"
#include "common/planning/gpu_backend.hpp"

namespace bh::custom {
namespace {

constexpr std::array declared_options = planning::with_gpu_options(
    choice("kernels", "auto", "auto wgmma mma fma", "The family to prefer"),
    option(BH_OPTION_INT, "candidate", "0",
           "Above 0, take that candidate for every layer instead of timing them", 0, 1000),
    option(BH_OPTION_INT, "multiprocessors", "0",
           "Above 0, divide the work as for a GPU with that many", 0, 1000));

struct Custom : planning::GpuBackend {
  Custom(const Device& device, const Options& given)
      : GpuBackend(device, given, planning::FusionLevel::atomic_epilogues) {
    add(open_library(gpu(), {given.text("kernels"), static_cast<int>(given.number("candidate")),
                             static_cast<int>(given.number("multiprocessors"))}));
  }
};

} // namespace
} // namespace bh::custom

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::backend_table<bh::custom::Custom>>(
      {.name = "custom",
       .version = BH_VERSION,
       .description = "The project's own tensor-core kernels, tuned by timing",
       .device = "cuda",
       .options = bh::custom::declared_options});
}
