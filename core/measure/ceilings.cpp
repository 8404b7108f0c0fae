#include "measure/ceilings.hpp"

#include "graph/network.hpp"
#include "step/isolated_run.hpp"

namespace bh::host {
namespace {

/// The time of one launch, in the fastest round. An asynchronous device gets several launches a
/// round. A CPU gets one, which is likelier to run undisturbed.
double least_seconds(const OpenDevice& device, const std::function<void()>& launch) {
  constexpr int all_launches = 12;
  const int launches = device.can_replay() ? 4 : 1;
  double least = HUGE_VAL;
  for (int round = 0; round < all_launches / launches; ++round) {
    if (device.can_replay()) {
      launch(); // Keeps the device busy while the others are enqueued.
    }
    least = std::min(least, device.time_ms([&] {
      for (int i = 0; i < launches; ++i) {
        launch();
      }
    }));
  }
  return least / launches / 1000;
}

double copy_rate(const OpenDevice& device) {
  constexpr std::uint64_t bytes = 256 << 20;
  const Buffer from = device->allocate_zeroed(bytes);
  const Buffer to = device->allocate(bytes);
  return 2 * bytes / least_seconds(device, [&] {
           device->call(&bh_device_table::copy, to.get(), from.get(), bytes, device->stream());
         });
}

struct Trial {
  double seconds;
  double flops_per_second;
};

/// `node` keeps the shape of `x`.
Trial time_product(const OpenBackend& backend, const Node& node, const Shape& x,
                   const Shape& filter, bh_dtype dtype, std::uint32_t flags) {
  const Graph graph{{{"x", x, dtype, BH_ACTIVATION, BH_INPUT},
                     {"filter", filter, dtype, BH_FILTER, BH_INPUT},
                     {"y", x, dtype, BH_ACTIVATION, BH_OUTPUT}},
                    {node}};
  IsolatedRun run(backend, graph, flags);
  run.run({{0, random_values(0, x.elements(), 1)}, {1, random_values(1, filter.elements(), 1)}},
          BH_OVERWRITE);
  const double seconds = least_seconds(backend.device(), [&] { run.enqueue(BH_OVERWRITE); });
  return {seconds, 2 * static_cast<double>(count_macs(graph)) / seconds};
}

} // namespace

Ceilings measure_ceilings(const OpenBackend& backend, bh_dtype dtype, std::uint32_t compile_flags) {
  const std::uint32_t flags = compile_flags & BH_ALLOW_TF32;
  // A CPU library peaks in a convolution, and a GPU library in a far larger matrix product.
  const Node conv{
      "ceiling", "conv", {0, 1}, {2}, {{"stride", {1, 1}}, {"pad", {1, 1}}, {"dilation", {1, 1}}}};
  Trial trial =
      time_product(backend, conv, {16, 128, 28, 28}, {128, 128, 3, 3}, dtype, flags | BH_UNTIMED);
  Ceilings ceilings{trial.flops_per_second, copy_rate(backend.device())};
  for (std::int64_t size = 1024; size <= 4096 && trial.seconds < 0.002; size *= 2) {
    trial = time_product(backend, {"ceiling", "linear", {0, 1}, {2}}, {size, size}, {size, size},
                         dtype, flags);
    ceilings.flops_per_second = std::max(ceilings.flops_per_second, trial.flops_per_second);
  }
  return ceilings;
}

} // namespace bh::host
