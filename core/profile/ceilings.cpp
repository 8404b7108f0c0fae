#include "profile/ceilings.hpp"

#include "verify/isolated_run.hpp"

namespace bh::host {
namespace {

/// Of one launch, in the best of three rounds.
double least_seconds(const OpenDevice& device, const std::function<void()>& launch) {
  constexpr int launches = 4;
  double least = HUGE_VAL;
  for (int round = 0; round < 3; ++round) {
    launch(); // Keeps the device busy while the others are enqueued.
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

double product_seconds(const OpenBackend& backend, std::int64_t size, bh_dtype dtype,
                       std::uint32_t flags) {
  const Shape square{size, size};
  const Graph graph{{{"x", square, dtype, BH_ACTIVATION, BH_INPUT},
                     {"w", square, dtype, BH_FILTER, BH_INPUT},
                     {"y", square, dtype, BH_ACTIVATION, BH_OUTPUT}},
                    {{"ceiling", "linear", {0, 1}, {2}}}};
  IsolatedRun run(backend, graph, flags);
  run.run(
      {{0, random_values(0, square.elements(), 1)}, {1, random_values(1, square.elements(), 1)}},
      BH_OVERWRITE);
  return least_seconds(backend.device(), [&] { run.enqueue(BH_OVERWRITE); });
}

} // namespace

Ceilings measure_ceilings(const OpenBackend& backend, bh_dtype dtype, std::uint32_t compile_flags) {
  Ceilings ceilings{0, copy_rate(backend.device())};
  double seconds = 0;
  for (std::int64_t size = 1024; size <= 4096 && seconds < 0.002; size *= 2) {
    seconds = product_seconds(backend, size, dtype, compile_flags & BH_ALLOW_TF32);
    ceilings.flops_per_second =
        std::max(ceilings.flops_per_second, 2 * std::pow(size, 3) / seconds);
  }
  return ceilings;
}

} // namespace bh::host
