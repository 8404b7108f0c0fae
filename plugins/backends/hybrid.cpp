// For each fusion, the faster of custom's kernel and a library's engine with an unfused epilogue.
#include "backends/cudnn/library.hpp"
#include "backends/custom/library.hpp"
#include "common/planning/gpu_backend.hpp"

namespace bh::hybrid {
namespace {

constexpr std::array declared_options = planning::with_gpu_options();

struct Hybrid : planning::GpuBackend {
  Hybrid(const Device& device, Options given)
      : GpuBackend(device, std::move(given), planning::FusionLevel::atomic_epilogues) {
    add(custom::open_library(gpu()));
    add(cudnn::open_library(device, gpu()));
  }
};

} // namespace
} // namespace bh::hybrid

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::backend_table<bh::hybrid::Hybrid>>(
      {.name = "hybrid",
       .version = BH_VERSION,
       .description = "For each layer, the faster of cudnn's engines and custom's",
       .device = "cuda",
       .options = bh::hybrid::declared_options});
}
