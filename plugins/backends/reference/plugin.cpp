// The oracle. It computes in fp64 and rounds only where the graph stores a narrower tensor.
#include "backends/reference/checker.hpp"
#include "backends/reference/products.hpp"
#include "common/cpu/products.hpp"

namespace {

struct Reference : bh::OpBackend {
  Reference(const bh::Device&, const bh::Options&)
      : OpBackend(
            bh::cpu::with_products(bh::cpu::plain_ops<double>(), bh::reference::prepare_product)) {}
};

} // namespace

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::backend_table<Reference>, bh::reference::checker_table>(
      {.name = "reference",
       .version = BH_VERSION,
       .description = "Plain fp64 loops: the oracle",
       .device = "cpu"});
}
