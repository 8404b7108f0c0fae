#include "measure/op_times.hpp"

#include "base/summary.hpp"
#include "measure/floor.hpp"
#include "measure/kernel_names.hpp"
#include "step/op_runner.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

/// The time in which any activity of the range ran. They come in the order in which they began.
double busy_ms(const std::vector<Activity>& activities, std::uint64_t range) {
  std::int64_t busy_ns = 0;
  std::int64_t until = 0;
  for (const Activity& activity : activities) {
    if (activity.range == range && activity.end_ns > until) {
      busy_ns += activity.end_ns - std::max(activity.begin_ns, until);
      until = activity.end_ns;
    }
  }
  return static_cast<double>(busy_ns) / 1e6;
}

/// A lookup or a slice reads no more than it writes.
std::uint64_t pass_bytes(const Graph& graph) {
  std::uint64_t bytes = least_bytes(graph);
  if (const Node& node = graph.nodes[0]; node.op == "embedding" || node.op == "strided_slice") {
    const Tensor& source = graph.tensors[node.inputs.back()];
    const std::int64_t unread = source.shape.elements() - graph.output(node, 0).shape.elements();
    bytes -= std::max<std::int64_t>(unread, 0) * bh_dtype_bytes(source.dtype);
  }
  return bytes;
}

} // namespace

std::vector<PassTime> pass_times(const OpRunner& runner, std::size_t samples, double step_ms) {
  std::vector<PassTime> passes;
  double total_ms = 0;
  for (const OpPass& pass : runner.passes()) {
    Names engines;
    for (const Group& group : pass.plan.info().groups) {
      add_once(engines, group.engine);
    }
    const auto end = pass.samples_ms.end();
    const Graph& graph = pass.plan.graph();
    passes.push_back({pass.name, fmt::format("{}", fmt::join(engines, " + ")),
                      2 * count_macs(graph), pass_bytes(graph),
                      median({end - static_cast<std::ptrdiff_t>(samples), end})});
    total_ms += passes.back().ms;
  }
  for (PassTime& pass : passes) {
    pass.ms *= step_ms / total_ms;
  }
  return passes;
}

void add_floors(std::vector<PassTime>& passes, Ceilings& ceilings) {
  for (const PassTime& pass : passes) {
    ceilings.raise_to(static_cast<double>(pass.flops), pass.ms);
  }
  for (PassTime& pass : passes) {
    pass.floor_ms =
        floor_ms(ceilings, static_cast<double>(pass.flops), static_cast<double>(pass.bytes));
  }
}

void add_kernel_times(std::vector<PassTime>& passes, OpRunner& runner,
                      const OpenProfiler& profiler) {
  double step_ms = 0;
  for (const PassTime& pass : passes) {
    step_ms += pass.ms;
  }
  const auto steps = static_cast<int>(std::clamp(300 / step_ms, 3.0, 25.0));
  std::vector<std::vector<double>> samples(passes.size());
  for (int step = 0; step < steps; ++step) {
    runner.trace_step(profiler);
    std::uint64_t lost = 0;
    const std::vector<Activity> activities = profiler.collect(lost);
    for (std::size_t i = 0; i < passes.size(); ++i) {
      samples[i].push_back(busy_ms(activities, i + 1));
    }
    for (const Activity& activity : activities) {
      if (activity.range >= 1 && activity.range <= passes.size()) {
        add_once(passes[activity.range - 1].kernels, display_name(activity));
      }
    }
  }
  for (std::size_t i = 0; i < passes.size(); ++i) {
    passes[i].kernel_ms = median(samples[i]);
  }
}

} // namespace bh::host
