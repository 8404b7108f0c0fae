// cuDNN's graph API for convolutions, cuBLASLt for linear layers, and fused kernels between them.
#include "backends/cudnn/library.hpp"
#include "common/planning/gpu_backend.hpp"

namespace bh::cudnn {
namespace {

constexpr std::array declared_options = planning::with_gpu_options();

struct Cudnn : planning::GpuBackend {
  Cudnn(const Device& device, Options given)
      : GpuBackend(device, std::move(given), planning::FusionLevel::basic) {
    add(open_library(device, gpu()));
  }
};

} // namespace
} // namespace bh::cudnn

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::backend_table<bh::cudnn::Cudnn>>(
      {.name = "cudnn",
       .version = BH_VERSION,
       .description = "cuDNN and cuBLASLt, tuned by timing",
       .device = "cuda",
       .options = bh::cudnn::declared_options});
}
