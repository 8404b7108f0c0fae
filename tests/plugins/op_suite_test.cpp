// The one suite that holds every other backend to `reference`.
#include "base/shipped.hpp"
#include "base/yaml.hpp"
#include "support/layer_check.hpp"
#include "support/networks.hpp"
#include "support/rig.hpp"
#include "support/seeded_random.hpp"
#include "verify/group_check.hpp"
#include "verify/step_check.hpp"

#include <boost/test/data/test_case.hpp>
#include <fmt/format.h>

#include <numeric>

namespace bh::host::test {
namespace {

namespace data = boost::unit_test::data;

auto levels() {
  return data::make({"O0 fp32", "O0 tf32", "O1 fp16", "O1 bf16", "O2 fp16", "O3 fp16", "O3 bf16"});
}

Names every_layer(const std::string& level, int channels, int batch) {
  return {"model=\"" + shipped_file("conformance/every_layer.yaml").string() + "\"",
          fmt::format("model.channels={}", channels),
          fmt::format("input=[{}, 13, 11]", channels),
          fmt::format("batch={}", batch),
          "amp=" + level.substr(0, 2),
          "precision=" + level.substr(3)};
}

/// True, after checking that it says so, if the backend has no such precision.
bool refuses(const std::string& level) {
  if (level != "O0 tf32" || tested_backend() != "onednn") {
    return false;
  }
  BOOST_CHECK_THROW(Rig({"precision=tf32"}), Error);
  return true;
}

/// Throws at a fault. It looks at the step's results alone, and then at each of its groups.
Findings check_against_reference(Rig& rig) {
  CpuOracle cpu;
  const Dataset images = small_data(rig.cell);
  Findings findings;
  for (const bool inspects : {false, true}) {
    StepChecker(rig.trainer, cpu.oracle, images, findings, inspects).check_first();
  }
  return findings;
}

/// Layers that branch and join at random, in whatever patterns a backend may try to fuse.
std::string random_network(std::uint64_t seed) {
  Random random(seed);
  std::string layers = "conv: {name: n0, out: 8, kernel: 3}";
  std::vector<std::uint64_t> channels{8};
  for (std::size_t i = 1; i < 12; ++i) {
    const std::size_t other = random.below(i);
    const std::uint64_t kind = random.below(8);
    const std::uint64_t width = channels.back();
    const bool joins = kind >= 5;
    const bool adds = joins && kind != 5 && channels[other] == width;
    channels.push_back(kind == 4 ? 8 : joins && !adds ? width + channels[other] : width);
    layers += joins ? fmt::format(", {}: {{name: n{}, from: [n{}, n{}]}}", adds ? "add" : "concat",
                                  i, other, i - 1)
                    : fmt::format(", {}name: n{}}}",
                                  kind == 4  ? "conv: {out: 8, kernel: 1, "
                                  : kind < 2 ? "batch_norm: {"
                                             : "relu: {",
                                  i);
  }
  return "{input: [3, 6, 6], classes: 3, layers: [" + layers + ", batch_norm, linear: {out: 3}]}";
}

} // namespace

BOOST_AUTO_TEST_SUITE(op_suite)

BOOST_DATA_TEST_CASE(every_group_and_every_node_matches_the_reference,
                     levels() * data::make({1, 3, 35, 72}), level, channels) {
  if (refuses(level)) {
    return;
  }
  const OpenCell tested(small_cell(tested_backend(), every_layer(level, channels, 5)));
  CpuOracle cpu;
  const Workload workload = workload_of(tested.cell.settings);
  GroupChecker checker(tested.backend, cpu.oracle);
  std::set<std::string> ops;
  for (const Mode mode : {Mode::step, Mode::evaluation}) {
    const CompiledPlan plan = tested.backend.compile(workload.network(5, mode).graph,
                                                     workload.compile_flags | BH_UNTIMED);
    Progress silent;
    checker.check_plan(plan, silent);
    std::ranges::transform(plan.graph().nodes, std::inserter(ops, ops.end()), &Node::op);
    for (const Group& group : plan.info().groups) {
      for (std::size_t i = 0; group.nodes.size() > 1 && i < group.nodes.size(); ++i) {
        checker.check_nodes(plan, {group.nodes[i]});
      }
    }
  }
  BOOST_TEST(checker.checked() >= ops.size());
  BOOST_TEST(checker.worst().passed(), checker.worst().text());
}

BOOST_AUTO_TEST_CASE(seeded_random_convolutions_match_the_reference) {
  const OpenCell tested(small_cell(tested_backend()));
  CpuOracle cpu;
  GroupChecker checker(tested.backend, cpu.oracle);
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const std::int64_t kernel = random.up_to(2) == 1 ? 1 : random.up_to(4);
    const Shape input{random.up_to(5), random.up_to(8), 3 + random.up_to(16), 3 + random.up_to(16)};
    const std::array sizes{random.up_to(random.up_to(40)), random.up_to(40), random.up_to(3),
                           random.up_to(kernel) - 1};
    const std::string text =
        fmt::format("{{input: [1, 1, 1], classes: 2, layers: [conv: {{out: {1}, kernel: 1}}, "
                    "conv: {{out: {2}, kernel: {0}, stride: {3}, pad: {4}}}, linear: {{out: 2}}]}}",
                    kernel, sizes[0], sizes[1], sizes[2], sizes[3]);
    const AmpPolicy amp = seed % 2 == 0 ? AmpPolicy{} : AmpPolicy{2, BH_BF16};
    const Workload workload{Model(parse_yaml(text, "random")), input, 2, amp};
    Progress silent;
    checker.check_plan(tested.backend.compile(workload.network(input.n).graph, BH_UNTIMED), silent);
    BOOST_REQUIRE_MESSAGE(checker.worst().passed(), text << ": " << checker.worst().text());
  }
}

BOOST_AUTO_TEST_CASE(seeded_random_networks_pass_both_checks) {
  const TempFolder folder;
  CpuOracle cpu;
  for (std::uint64_t seed = 0; seed < 25; ++seed) {
    const std::string text = random_network(seed);
    Rig rig({"model=\"" + folder.write("m.yaml", text).string() + "\""});
    GroupChecker checker(rig.backend, cpu.oracle);
    Progress silent;
    checker.check_plan(rig.executor.full_plan().plan, silent);
    BOOST_TEST(checker.worst().passed(), text << ": " << checker.worst().text());
    const Findings findings = check_against_reference(rig);
    BOOST_TEST(findings.inconclusive.empty(), text << ": " << findings.inconclusive);
  }
}

BOOST_DATA_TEST_CASE(whole_steps_match_the_oracle,
                     levels() * data::make({"set_to_none", "zero", "never"}), level, reset) {
  if (refuses(level)) {
    return;
  }
  Rig rig({"model.width=24", "input=[3, 16, 16]", "amp=" + std::string(level, 2),
           std::string("precision=") + (level + 3), std::string("grad_reset=") + reset,
           "accumulate_steps=2", "augment=true"});
  const Findings findings = check_against_reference(rig);
  BOOST_TEST(findings.gradient.error > 0);
  BOOST_TEST(findings.inconclusive.empty(), findings.inconclusive);
}

BOOST_DATA_TEST_CASE(adam_keeps_its_rule_in_whole_steps,
                     data::make({"O0", "O1", "O2", "O3"}) * data::make({"adam", "adamw"}), amp,
                     name) {
  Rig rig({"model.width=24", "input=[3, 16, 16]", std::string("amp=") + amp,
           fmt::format("optimizer={{name: {}, weight_decay: 0.01}}", name)});
  const Findings findings = check_against_reference(rig);
  BOOST_TEST(findings.update.error > 0);
  BOOST_TEST(findings.inconclusive.empty(), findings.inconclusive);
}

BOOST_DATA_TEST_CASE(a_network_of_every_layer_matches_the_oracle, data::make({35, 72}), channels) {
  Rig rig(every_layer("O0 fp32", channels, 9));
  const Findings findings = check_against_reference(rig);
  BOOST_TEST(findings.inconclusive.empty(), findings.inconclusive);
}

BOOST_DATA_TEST_CASE(every_task_passes_both_checks,
                     data::make({"O0", "O1", "O2", "O3"}) * data::xrange(4), amp, task) {
  Names sets =
      std::vector<Names>{{"task=forward"},
                         {"task=inference"},
                         {"task=forward_backward", "input_grad=true", "grad_reset=zero"},
                         {"task=forward_backward", "loss=sum", "accumulate_steps=2"}}[task];
  sets.insert(sets.end(), {"model.width=24", "input=[3, 16, 16]", std::string("amp=") + amp});
  Rig rig(sets);
  CpuOracle cpu;
  GroupChecker checker(rig.backend, cpu.oracle);
  Progress silent;
  checker.check_plan(rig.executor.full_plan().plan, silent);
  BOOST_TEST(checker.worst().passed(), checker.worst().text());
  const Findings findings = check_against_reference(rig);
  BOOST_TEST((task < 2 ? findings.output : findings.gradient).error > 0);
  BOOST_TEST(findings.inconclusive.empty(), findings.inconclusive);
}

BOOST_DATA_TEST_CASE(shared_parameters_match_the_reference, data::xrange(4), level) {
  const OpenCell tested(small_cell(tested_backend()));
  const AmpPolicy amp{level, level == 0 ? BH_F32 : BH_F16};
  const Network network =
      add_backward(apply_amp(add_loss(network_with_shared_parameters()), amp), 1);
  const CompiledPlan plan = tested.backend.compile(network.graph, BH_UNTIMED);
  CpuOracle cpu;
  GroupChecker checker(tested.backend, cpu.oracle, true);
  Tensors nodes(network.graph.nodes.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  checker.check_nodes(plan, nodes);
  Progress silent;
  checker.check_plan(plan, silent);
  BOOST_TEST(checker.worst().passed(), checker.worst().text());
}

// The bias's gradient is all rounding here. Statistics of unrounded values would double that.
BOOST_AUTO_TEST_CASE(a_gradient_that_is_truly_zero_is_set_and_added_to) {
  check_layers({3, 21, 23, 20},
               "batch_norm, relu, max_pool: {name: a, kernel: 3, stride: 2}, conv: {name: b, out: "
               "21, kernel: 1}, add: {from: [a, b]}, conv: {out: 264, kernel: 1, bias: true}, "
               "batch_norm, relu, max_pool: {kernel: 3, stride: 2}");
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
