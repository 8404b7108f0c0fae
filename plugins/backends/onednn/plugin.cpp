// The fast CPU backend: oneDNN for convolutions and matrix products, fp32 loops for the rest.
#include "backends/onednn/inference_plan.hpp"
#include "backends/onednn/library.hpp"
#include "backends/onednn/products.hpp"
#include "common/cpu/products.hpp"

#include <omp.h>

namespace bh::onednn {
namespace {

class OneDnn final : public Backend {
public:
  OneDnn(const Device& device, const Options&) : device_(device) {}

  Properties describe() const override {
    const dnnl::version_t* version = dnnl::version();
    return {{"onednn", std::to_string(version->major) + "." + std::to_string(version->minor) + "." +
                           std::to_string(version->patch)},
            {"threads", std::to_string(omp_get_max_threads())},
            {"native_bf16", has_bf16_arithmetic() ? "true" : "false"}};
  }

  std::unique_ptr<Plan> compile(Graph graph, std::uint32_t flags) override {
    if (suits_inference_plan(graph, flags)) {
      return make_inference_plan(device_, std::move(graph), ops_, flags);
    }
    return std::make_unique<OpPlan>(std::move(graph), ops_, flags, 0);
  }

private:
  Device device_;
  Ops ops_ = cpu::with_products(cpu::plain_ops<float>(), prepare_product);
};

} // namespace
} // namespace bh::onednn

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::backend_table<bh::onednn::OneDnn>>(
      {.name = "onednn",
       .version = BH_VERSION,
       .description = "oneDNN on the CPU",
       .device = "cpu"});
}
