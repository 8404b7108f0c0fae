// The project's own kernels for every op. It links neither cuDNN nor cuBLAS.
#include "common/planning/gpu_backend.hpp"
#include "custom/absorb.hpp"
#include "custom/engines.hpp"
#include "custom/lower_products.hpp"

namespace bh::custom {
namespace {

constexpr std::array declared_options = with_gpu_options(
    choice("kernels", "auto", "auto wgmma mma fma", "The family to prefer"),
    option(BH_OPTION_INT, "candidate", "0",
           "Above 0, take that candidate for every layer instead of timing them", 0, 1000));

using Family = Offers (*)(const Task&);

class Custom : public GpuBackend {
public:
  Custom(const Device& device, Options given)
      : GpuBackend(device, std::move(given), lower_product) {
    const std::string& wanted = options().text("kernels");
    const bool hopper = gpu().major == 9;
    const bool ampere = gpu().major >= 8;
    if ((wanted == "wgmma" && !hopper) || (wanted == "mma" && !ampere)) {
      throw Unsupported(wanted + " needs compute capability " +
                        (wanted == "mma" ? "8.0 or later" : "9.0"));
    }
    if (wanted == "auto" && ampere) {
      direct_ = {narrow_offers, narrow_weights_offers};
    }
    if (hopper && (wanted == "auto" || wanted == "wgmma")) {
      general_.push_back(wgmma_offers);
    }
    if (ampere && wanted != "fma") {
      general_.push_back(mma_offers);
    }
    general_.push_back(fma_offers);
  }

  Properties describe() const override {
    Properties properties{{"custom", BH_VERSION}, {"kernels", options().text("kernels")}};
    if (options().number("candidate") > 0) {
      properties["candidate"] = options().text("candidate");
    }
    return properties;
  }

private:
  /// The direct kernels where they apply, then the first general family that does.
  std::vector<Candidate> candidates(const Problem& problem) override {
    const Task task{problem, geometry_of(problem.window, problem.pass), gpu().multiProcessorCount,
                    static_cast<int>(gpu().sharedMemPerBlockOptin)};
    std::vector<Candidate> found;
    const auto add = [&](Family family) {
      Offers offers = family(task);
      std::ranges::sort(offers, {}, &Offer::clocks);
      for (const Offer& offer : offers) {
        found.push_back({offer.engine.name, false, [engine = offer.engine] { return engine; }});
      }
      return !offers.empty();
    };
    if (problem.window.groups > 1) {
      add(grouped_offers);
      return found;
    }
    std::ranges::for_each(direct_, add);
    for (const Family family : general_) {
      // wgmma's transposed copies can cost tf32 more than they gain.
      if (add(family) && !(family == wgmma_offers && problem.tf32)) {
        break;
      }
    }
    const auto chosen = static_cast<std::size_t>(options().number("candidate"));
    return chosen > 0 ? std::vector{found.at((chosen - 1) % found.size())} : found;
  }

  std::vector<Fusion> find_fusions(const Graph& graph, std::uint32_t flags) const override {
    return absorb_into_products(graph, fuse(graph), (flags & BH_DETERMINISTIC) != 0);
  }

  std::vector<Family> direct_;
  std::vector<Family> general_;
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
