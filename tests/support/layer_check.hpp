// Holds the tested backend to the oracle on a few layers, in fp32, fp16 and bf16.
#pragma once

#include "base/yaml.hpp"
#include "support/rig.hpp"
#include "verify/group_check.hpp"

#include <fmt/format.h>

#include <numeric>

namespace bh::host::test {

/// Checks each group alone, and then all together, where they read each other's saved statistics.
inline void check_layers(const Shape& input, const std::string& layers, Loss loss = Loss::mse,
                         std::int64_t vocabulary = 0, const std::string& more_keys = "") {
  const std::string text =
      fmt::format("{{input: [1, 1], input_type: {}, {}layers: [{}]}}",
                  vocabulary > 0 ? fmt::format("tokens, vocabulary: {}", vocabulary) : "values",
                  more_keys, layers);
  const OpenCell tested(small_cell(tested_backend()));
  CpuOracle cpu;
  for (const AmpPolicy amp : {AmpPolicy{}, AmpPolicy{1, BH_F16}, AmpPolicy{3, BH_BF16}}) {
    Workload workload{Model(parse_yaml(text, "shapes")), input, 0, amp};
    workload.loss = loss;
    workload.input_grad = vocabulary == 0;
    const CompiledPlan plan = tested.backend.compile(workload.network(input.n).graph, BH_UNTIMED);
    GroupChecker checker(tested.backend, cpu.oracle, true);
    Progress silent;
    checker.check_plan(plan, silent);
    Tensors nodes(plan.graph().nodes.size());
    std::iota(nodes.begin(), nodes.end(), 0);
    checker.check_nodes(plan, nodes);
    BOOST_TEST(checker.worst().passed(), text << ": " << checker.worst().text());
  }
}

} // namespace bh::host::test
