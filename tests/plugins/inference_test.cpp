// Plans that are promised constant weights, and so may fuse more and keep what they make of them.
#include "base/yaml.hpp"
#include "step/isolated_run.hpp"
#include "support/rig.hpp"
#include "support/seeded_random.hpp"
#include "support/verdict.hpp"
#include "verify/group_check.hpp"

#include <boost/test/data/test_case.hpp>
#include <fmt/format.h>

#include <numeric>

namespace bh::host::test {
namespace {

namespace data = boost::unit_test::data;

Names fused_network(int width) {
  return {
      fmt::format("model={{path: \"{}\", width: {}}}", data_file("fused_inference.yaml"), width),
      "input=[3, 20, 18]", "task=inference", "batch=3", "measure.steps=3"};
}

/// A block of two convolutions with a residual, between a stem and a pool.
std::string random_block(std::uint64_t seed) {
  Random random(seed);
  const std::int64_t width = random.up_to(2) == 1 ? 8 * random.up_to(4) : random.up_to(20);
  const std::int64_t kernel = random.up_to(2) == 1 ? 1 : 2 * random.up_to(3) - 1;
  const std::array sizes{width, kernel, random.up_to(3) == 1 ? width : 1, random.up_to(2),
                         random.up_to(2)};
  return fmt::format(
      "{{input: [1, 1, 1], classes: 2, layers: [conv: {{out: {0}, kernel: 3}}, silu: {{name: x}}, "
      "conv: {{out: {0}, kernel: {1}, groups: {2}, stride: {3}, dilation: {4}, pad: {5}}}, "
      "batch_norm: {{name: a}}, conv: {{name: b, from: x, out: {0}, kernel: 1, stride: {3}}}, "
      "add: {{from: [a, b]}}, relu, max_pool: {{kernel: 2}}, global_avg_pool, linear: {{out: "
      "2}}]}}",
      sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], kernel / 2 * sizes[4]);
}

auto on_onednn() {
  return boost::unit_test::precondition(
      [](auto) { return boost::test_tools::assertion_result(tested_backend() == "onednn"); });
}

} // namespace

BOOST_AUTO_TEST_SUITE(inference)

BOOST_DATA_TEST_CASE(every_fusion_is_verified, data::make({12, 16}) * data::make({"fp32", "bf16"}),
                     width, precision) {
  Names sets = fused_network(width);
  sets.push_back(std::string("precision=") + precision);
  const Verdict verdict = run_cell(sets);
  BOOST_TEST(verdict.status == "verified", verdict.reason);
}

BOOST_AUTO_TEST_CASE(seeded_random_blocks_match_the_reference_within_their_buffers) {
  const OpenCell tested(small_cell(tested_backend()));
  CpuOracle cpu;
  GroupChecker checker(tested.backend, cpu.oracle, true);
  for (std::int64_t seed = 0; seed < 30; ++seed) {
    const std::string text = random_block(seed);
    const Shape input{1 + seed % 3, 1 + seed % 5, 7 + seed % 7, 7 + seed % 11};
    const Workload workload{Model(parse_yaml(text, "random")), input, 2, {}, Task::inference};
    const CompiledPlan plan =
        tested.backend.compile(workload.network(input.n).graph, BH_UNTIMED | BH_CONSTANT_WEIGHTS);
    Tensors nodes(plan.graph().nodes.size());
    std::iota(nodes.begin(), nodes.end(), 0);
    checker.check_nodes(plan, nodes);
    Progress silent;
    checker.check_plan(plan, silent);
    BOOST_REQUIRE_MESSAGE(checker.worst().passed(), text << ": " << checker.worst().text());
  }
}

// Each product is 8, and each channel has another pair of gammas.
BOOST_AUTO_TEST_CASE(either_branch_of_a_residual_may_have_a_gamma_of_zero) {
  const Shape image{2, 8, 3, 3};
  const Values first{0, 1, 0, 2, 0x1p-100, -1, 0x1p10, -0.5};
  const Values second{1, 0, 0, -3, 1, 0x1p-100, 0x1p-10, -0.25};
  Graph graph{{{"x", image, BH_F16, BH_ACTIVATION, BH_INPUT},
               {"filter", {8, 8}, BH_F16, BH_FILTER, BH_INPUT},
               {"sum", image, BH_F16, BH_ACTIVATION, BH_OUTPUT}},
              {}};
  TensorValues given{{0, Values(image.elements(), 1)}, {1, Values(64, 1)}};
  const auto channels = [&](const Values& values) {
    const std::int32_t tensor = graph.add({"channels", {1, 8}, BH_F32, BH_CHANNELS, BH_INPUT});
    given[tensor] = values;
    return tensor;
  };
  const auto branch = [&](const Values& gamma) {
    const std::int32_t product = graph.add({"product", image, BH_F16, BH_ACTIVATION});
    const std::int32_t normalised = graph.add({"normalised", image, BH_F16, BH_ACTIVATION});
    graph.nodes.push_back({"conv",
                           "conv",
                           {0, 1},
                           {product},
                           {{"stride", {1, 1}}, {"pad", {0, 0}}, {"dilation", {1, 1}}}});
    graph.nodes.push_back({"bn",
                           "batch_norm_inference",
                           {product, channels(gamma), channels(Values(8, 0.5)),
                            channels(Values(8, 4)), channels(Values(8, 3))},
                           {normalised},
                           {{"eps", {1}}}});
    return normalised;
  };
  const Tensors terms{branch(first), branch(second)};
  graph.nodes.push_back({"add", "add", terms, {2}});

  const OpenCell tested(small_cell(tested_backend()));
  IsolatedRun run(tested.backend, graph, BH_DETERMINISTIC | BH_CONSTANT_WEIGHTS);
  run.run(given, BH_OVERWRITE);
  const Values sum = run.read(2);
  for (std::size_t channel = 0; channel < first.size(); ++channel) {
    const double expected = 2 * (first[channel] + second[channel]) + 1;
    BOOST_TEST(sum[channel * image.h * image.w] == expected, boost::test_tools::tolerance(1e-3));
  }
}

// As at O1, but from a half type to fp32, which every CPU computes in.
BOOST_AUTO_TEST_CASE(weights_that_are_cast_first_match_the_reference, *on_onednn()) {
  const Graph graph{
      {{"x", {3, 5, 2, 2}, BH_F32, BH_ACTIVATION, BH_INPUT},
       {"stored filter", {7, 5, 2, 2}, BH_BF16, BH_FILTER, BH_INPUT},
       {"stored bias", {1, 7}, BH_BF16, BH_CHANNELS, BH_INPUT},
       {"filter", {7, 5, 2, 2}, BH_F32, BH_FILTER},
       {"bias", {1, 7}, BH_F32, BH_CHANNELS},
       {"y", {3, 7}, BH_F32, BH_ACTIVATION, BH_OUTPUT}},
      {{"fc", "cast", {1}, {3}}, {"fc", "cast", {2}, {4}}, {"fc", "linear", {0, 3, 4}, {5}}}};
  const OpenCell tested(small_cell(tested_backend()));
  CpuOracle cpu;
  GroupChecker checker(tested.backend, cpu.oracle, true);
  const CompiledPlan plan = tested.backend.compile(graph, BH_CONSTANT_WEIGHTS);
  BOOST_TEST(plan.info().groups.size() == 1U);
  checker.check_nodes(plan, {0, 1, 2});
  BOOST_TEST(checker.worst().passed(), checker.worst().text());
}

BOOST_AUTO_TEST_CASE(a_fault_that_spares_the_first_run_on_new_weights_is_found_before_timing) {
  const Verdict verdict =
      run_cell({"task=inference", planted("fault: gain, op: linear, spares_new_weights: true")});
  BOOST_TEST(verdict.status == "wrong");
  BOOST_TEST(mentions(verdict.reason, "in step 1"));
}

BOOST_AUTO_TEST_CASE(a_plan_that_keeps_old_weights_is_wrong, *on_onednn()) {
  BOOST_TEST(run_cell({"task=inference", planted("fault: old_weights")}).status == "wrong");
}

BOOST_AUTO_TEST_CASE(onednn_leaves_no_norm_sum_or_activation_to_a_loop, *on_onednn()) {
  Rig rig(fused_network(16));
  for (const Group& group : rig.executor.full_plan().plan.info().groups) {
    BOOST_TEST(mentions(group.engine, "oneDNN"));
  }
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
