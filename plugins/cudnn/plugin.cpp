// cuDNN's graph API for convolutions, cuBLASLt for linear layers, and fused kernels between them.
#include "common/planning/gpu_backend.hpp"
#include "cudnn/engines.hpp"

namespace bh::cudnn {
namespace {

constexpr std::array declared_options = with_gpu_options();

class Cudnn : public GpuBackend {
public:
  Cudnn(const Device& device, Options given)
      : GpuBackend(device, std::move(given), lower_product) {}

  Properties describe() const override {
    const auto dotted = [](std::size_t version) {
      return std::to_string(version / 10000) + "." + std::to_string(version / 100 % 100) + "." +
             std::to_string(version % 100);
    };
    return {{"cudnn", dotted(cudnnGetVersion())}, {"cublaslt", dotted(cublasLtGetVersion())}};
  }

private:
  std::vector<Candidate> candidates(const Problem& problem) override {
    return problem.linear ? linear_candidates(problem, handles_)
                          : convolution_candidates(problem, handles_, main_lane());
  }

  Handles handles_;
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
