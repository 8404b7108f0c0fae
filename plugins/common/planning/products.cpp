// What lowering a convolution or a linear layer takes, whoever's engines run it.
#include "common/planning/launch.hpp"

namespace bh::planning {

Problem problem_of(const Lowering& lowering, const Node& node) {
  const Graph& graph = lowering.graph;
  const bh_dtype dtype = graph.input(node, 0).dtype;
  // cuDNN's good fp32 engines transpose their operands, and the rest can be 40 times slower.
  const std::uint64_t own_bytes =
      graph.input(node, 0).bytes() + graph.input(node, 1).bytes() + graph.output(node, 0).bytes();
  Problem problem{.window = window_of(graph, node),
                  .pass = pass_of(node),
                  .linear = is_linear(node),
                  .dtype = dtype,
                  .result_dtype = dtype,
                  .tf32 = dtype == BH_F32 && (lowering.flags & BH_ALLOW_TF32) != 0,
                  .deterministic = (lowering.flags & BH_DETERMINISTIC) != 0,
                  .workspace_cap = std::max(lowering.workspace_cap, 2 * own_bytes)};
  if (problem.window.groups == 1) {
    problem.window.x.c = cuda::padded(problem.window.x.c);
    problem.window.y.c = cuda::padded(problem.window.y.c);
  }
  return problem;
}

const Engine& tune(Lowering& lowering, const Node& node, const Problem& problem) {
  try {
    return lowering.tuner.choose(problem, lowering.trials);
  } catch (const Error& error) {
    throw Error("cannot run " + node.layer + " (" + node.op + "): " + error.what(), error.status());
  }
}

bool may_overlap(const Lowering& lowering, const Node& node, std::int32_t gradient) {
  // A weight gradient over more than this fills the GPU alone. Beside other kernels it would only
  // slow them down, and pin its inputs in memory for longer.
  constexpr std::uint64_t most_bytes = 96 << 20;
  return lowering.consumers[gradient].empty() &&
         lowering.graph.input(node, 0).bytes() + lowering.graph.input(node, 1).bytes() <=
             most_bytes;
}

} // namespace bh::planning
