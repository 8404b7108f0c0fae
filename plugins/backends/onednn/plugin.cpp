// The fast CPU backend: oneDNN for convolutions and linear layers, fp32 loops for the rest.
#include "backends/onednn/convolution.hpp"
#include "common/cpu/products.hpp"

namespace {

struct OneDnn : bh::OpBackend {
  OneDnn(const bh::Device&, const bh::Options&)
      : OpBackend(
            bh::cpu::with_products(bh::cpu::plain_ops<float>(), bh::onednn::prepare_product)) {}

  bh::Properties describe() const override { return bh::onednn::describe_library(); }
};

} // namespace

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::backend_table<OneDnn>>({.name = "onednn",
                                                         .version = BH_VERSION,
                                                         .description = "oneDNN on the CPU",
                                                         .device = "cpu"});
}
