// What only the custom backend has: every tile of every family, and the epilogues that they fuse.
#include "base/yaml.hpp"
#include "support/rig.hpp"
#include "support/seeded_random.hpp"
#include "support/verdict.hpp"
#include "verify/group_check.hpp"

#include <boost/test/data/test_case.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host::test {
namespace {

namespace data = boost::unit_test::data;

auto is_custom() {
  return boost::unit_test::precondition([](boost::unit_test::test_unit_id) {
    return boost::test_tools::assertion_result(mentions(tested_backend(), "custom"));
  });
}

/// Several tiles and more steps than stages in each direction, none of them whole.
constexpr const char* ragged_network = R"(
input: [3, 21, 19]
classes: 5
layers:
  - conv: {out: 7, kernel: 3, pad: 1, bias: true}
  - relu
  - conv: {out: 8, kernel: 3, pad: 1}
  - batch_norm
  - relu
  - conv: {out: 72, kernel: 5, pad: 2, stride: 2, bias: true}
  - batch_norm
  - relu: {name: fork}
  - conv: {out: 72, kernel: 3, pad: 1, bias: true}
  - batch_norm: {name: branch}
  - add: {from: [fork, branch]}
  - relu
  - conv: {out: 264, kernel: 3, pad: 1, stride: 2}
  - batch_norm: {name: main}
  - conv: {from: fork, out: 264, kernel: 1, stride: 2}
  - batch_norm: {name: shortcut}
  - add: {from: [main, shortcut]}
  - relu
  - conv: {out: 456, kernel: 1, bias: true}
  - relu
  - conv: {out: 20, kernel: 1}
  - conv: {out: 12, kernel: 3, pad: 1, bias: true}
  - conv: {out: 30, kernel: 3, pad: 1, bias: true}
  - batch_norm
  - relu
  - conv: {out: 60, kernel: 3, pad: 1}
  - linear: {out: classes}
)";

/// The engines that each group, known by its nodes, has been checked with.
using Checked = std::set<std::pair<std::vector<std::int32_t>, std::string>>;

/// Checks the plan's groups that are not in `checked` yet, and adds them.
void check_network(GroupChecker& checker, const OpenCell& tested, const Workload& workload,
                   std::uint32_t flags, Checked& checked) {
  const CompiledPlan plan = tested.backend.compile(workload.network(workload.input.n).graph, flags);
  for (const Group& group : plan.info().groups) {
    if ((group.flags & BH_GROUP_VIEW) == 0 && checked.emplace(group.nodes, group.engine).second) {
      checker.check_nodes(plan, group.nodes);
    }
  }
}

bool uses(const Checked& checked, const std::string& engine) {
  return std::ranges::any_of(checked,
                             [&](const auto& group) { return mentions(group.second, engine); });
}

/// The other passes split only over a cluster, whose blocks have writers.
bool splits_a_weight_gradient(const Checked& checked) {
  return std::ranges::any_of(checked, [](const auto& group) {
    return mentions(group.second, "split") && !mentions(group.second, "with writers");
  });
}

} // namespace

BOOST_AUTO_TEST_SUITE(custom_kernels, *is_custom())

BOOST_DATA_TEST_CASE(every_candidate_matches_the_reference,
                     data::make({"auto fp16", "auto bf16", "auto tf32", "auto fp32", "mma tf32",
                                 "mma fp16", "mma bf16", "fma fp16", "wgmma fp16", "wgmma tf32"}),
                     setting) {
  const std::string text = setting;
  const std::string kernels = text.substr(0, text.find(' '));
  const std::string precision = text.substr(text.find(' ') + 1);
  const AmpPolicy amp = precision == "fp16"   ? AmpPolicy{1, BH_F16}
                        : precision == "bf16" ? AmpPolicy{3, BH_BF16}
                                              : AmpPolicy{};
  const Workload workload{Model(parse_yaml(ragged_network, "ragged")), {5, 3, 21, 19}, 5, amp};
  CpuOracle cpu;
  // On so few, persistent blocks take several tiles.
  const int multiprocessors = kernels == "wgmma" || precision == "bf16" ? 2 : 0;
  Checked checked;
  // The option wraps around, so the candidates have all been seen once none is new.
  for (std::size_t candidate = 1, known = 1; known != checked.size(); ++candidate) {
    const OpenCell tested(
        small_cell(fmt::format("{{name: custom, kernels: {}, candidate: {}, multiprocessors: {}}}",
                               kernels, candidate, multiprocessors)));
    GroupChecker checker(tested.backend, cpu.oracle);
    known = checked.size();
    check_network(checker, tested, workload, precision == "tf32" ? BH_ALLOW_TF32 : 0, checked);
    BOOST_REQUIRE_MESSAGE(checker.worst().passed(), checker.worst().text());
    BOOST_TEST_MESSAGE("candidate " << candidate << ": " << checked.size() << " groups so far");
  }
  BOOST_TEST(splits_a_weight_gradient(checked));
  BOOST_TEST((kernels != "wgmma" || (uses(checked, "blocks") && uses(checked, "shared lines"))));
  BOOST_TEST((text != "wgmma fp16" || uses(checked, "with writers")));
  if (text == "auto fp16" && uses(checked, "wgmma")) {
    const Properties gpu = OpenCell(small_cell("custom")).device.describe();
    BOOST_TEST(uses(checked, "split 8 with writers") == (gpu.at("cuda_runtime") != "12.0"));
  }
  BOOST_TEST(uses(checked, "fma") == (kernels == "fma" || precision == "fp32"));
  BOOST_TEST(uses(checked, "narrow") == (kernels == "auto" && is_half(amp.dtype)));
}

BOOST_AUTO_TEST_CASE(seeded_random_windows_match_the_reference) {
  CpuOracle cpu;
  for (std::uint64_t seed = 0; seed < 80; ++seed) {
    Random random(seed);
    const std::array sizes{random.up_to(seed % 3 == 0 ? 4 : random.up_to(150)),
                           random.up_to(random.up_to(150)),
                           random.up_to(4),
                           random.up_to(4),
                           random.up_to(3),
                           random.up_to(random.up_to(3)),
                           random.up_to(3),
                           random.up_to(3),
                           random.up_to(4) - 1,
                           random.up_to(4) - 1};
    const std::string text = fmt::format("{{input: [1, 1, 1], classes: 2, layers: [conv: {{out: "
                                         "{}, kernel: 1}}, relu, conv: {{out: {}, bias: true, "
                                         "kernel: [{}, {}], stride: [{}, {}], dilation: [{}, {}], "
                                         "pad: [{}, {}]}}, linear: {{out: 2}}]}}",
                                         sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5],
                                         sizes[6], sizes[7], sizes[8], sizes[9]);
    const Shape input{random.up_to(4), random.up_to(8), 9 + random.up_to(12), 9 + random.up_to(12)};
    const AmpPolicy amp = seed % 4 == 0 ? AmpPolicy{} : AmpPolicy{2, BH_F16};
    const OpenCell tested(small_cell(
        tested_backend(), {fmt::format("backend.candidate={}", random.up_to(40)),
                           fmt::format("backend.multiprocessors={}", random.up_to(3) - 1)}));
    GroupChecker checker(tested.backend, cpu.oracle);
    Checked checked;
    check_network(checker, tested, {Model(parse_yaml(text, "random")), input, 2, amp}, 0, checked);
    BOOST_REQUIRE_MESSAGE(checker.worst().passed(), text << ": " << checker.worst().text());
  }
}

/// Every third is a depthwise window that has a kernel of its own, and every sixth a thin layer.
BOOST_AUTO_TEST_CASE(seeded_random_groups_match_the_reference) {
  CpuOracle cpu;
  Checked all;
  for (std::uint64_t seed = 0; seed < seeded_cases(60); ++seed) {
    Random random(seed);
    const bool depthwise = seed % 3 == 0;
    const std::int64_t inputs = depthwise ? 1 : random.up_to(random.up_to(48));
    const std::int64_t outputs =
        depthwise || random.up_to(2) == 1 ? inputs : random.up_to(random.up_to(48));
    const std::int64_t groups =
        seed % 6 == 2 ? 1 : 1 + random.up_to(80 / std::max(inputs, outputs));
    const std::array sizes{random.up_to(4), random.up_to(4), random.up_to(2),
                           random.up_to(2), random.up_to(2), random.up_to(2)};
    const std::string window =
        depthwise
            ? fmt::format("kernel: {}, stride: {}", 3 + seed / 3 % 3 * 2, 1 + seed / 9 % 2)
            : fmt::format("kernel: [{}, {}], stride: [{}, {}], dilation: [{}, {}]", sizes[0],
                          sizes[1], sizes[2], seed % 10 == 1 ? 3 : sizes[3], sizes[4], sizes[5]);
    const std::array pads{random.up_to(4) - 1, random.up_to(4) - 1};
    const std::string text = fmt::format(
        "{{input: [1, 1, 1], classes: 2, layers: [conv: {{out: {}, kernel: 1}}, {}, conv: {{out: "
        "{}, groups: {}, bias: true, {}, pad: [{}]}}, {}, linear: {{out: 2}}]}}",
        groups * inputs, seed % 2 == 0 ? "batch_norm, relu" : "relu", groups * outputs, groups,
        window, fmt::join(pads, ", "), seed % 5 < 3 ? "batch_norm" : "relu");
    const Shape input{1 + random.up_to(2), 3, 9 + random.up_to(12), 9 + random.up_to(12)};
    const std::array amps{AmpPolicy{1, BH_F16}, AmpPolicy{3, BH_BF16}, AmpPolicy{2, BH_F16},
                          AmpPolicy{}};
    const OpenCell tested(small_cell(
        tested_backend(), {fmt::format("backend.candidate={}", random.up_to(3)),
                           fmt::format("backend.multiprocessors={}", random.up_to(3) - 1)}));
    GroupChecker checker(tested.backend, cpu.oracle);
    Checked checked;
    check_network(checker, tested,
                  {Model(parse_yaml(text, "groups")), input, 2, amps[random.up_to(4) - 1]}, 0,
                  checked);
    BOOST_REQUIRE_MESSAGE(checker.worst().passed(), text << ": " << checker.worst().text());
    all.merge(checked);
  }
  BOOST_TEST(uses(all, "depthwise"));
  BOOST_TEST(uses(all, "general kernel"));
  BOOST_TEST(uses(all, "grouped mma") == uses(all, "narrow"));
}

// A deterministic plan takes the pair wherever there is one, and `mma` has none.
BOOST_AUTO_TEST_CASE(seeded_random_shortcuts_match_the_reference) {
  CpuOracle cpu;
  Checked all;
  for (std::uint64_t seed = 0; seed < seeded_cases(80); ++seed) {
    Random random(seed);
    const std::array sizes{random.up_to(150), random.up_to(150), random.up_to(300),
                           random.up_to(2)};
    const auto branch = [&](const char* name, const char* from, std::int64_t stride) {
      const std::int64_t kernel = 2 * random.up_to(2) - 1;
      const bool biased = random.up_to(2) == 1;
      return fmt::format(
          "conv: {{from: {}, out: {}, kernel: {}, pad: {}, stride: {}, bias: {}{}: {}}}", from,
          sizes[2], kernel, kernel / 2, stride, biased,
          random.up_to(4) > 1 ? "}, batch_norm: {name" : ", name", name);
    };
    const std::array branches{branch("main", "inner", 1), branch("shortcut", "fork", sizes[3])};
    const std::string text = fmt::format(
        "{{input: [1, 1, 1], classes: 2, layers: [conv: {{name: fork, out: {}, kernel: 1}}, conv: "
        "{{name: inner, out: {}, kernel: 1, stride: {}}}, "
        "{}, {}, add: {{from: [main, shortcut]}}, {}, global_avg_pool, linear: {{out: 2}}]}}",
        sizes[0], sizes[1], sizes[3], branches[seed % 2], branches[1 - seed % 2],
        std::array{"relu", "clip: {min: -1, max: 1}", "tanh"}[seed % 3]);
    const Shape input{random.up_to(4), 3, 5 + random.up_to(16), 5 + random.up_to(16)};
    const std::array amps{AmpPolicy{1, BH_F16}, AmpPolicy{3, BH_BF16}, AmpPolicy{3, BH_F16}};
    const OpenCell tested(small_cell(
        tested_backend(), {fmt::format("backend.candidate={}", random.up_to(40)),
                           fmt::format("backend.multiprocessors={}", random.up_to(3) - 1),
                           seed % 8 == 7 ? "backend.kernels=mma" : "backend.kernels=auto"}));
    GroupChecker checker(tested.backend, cpu.oracle, true);
    Checked checked;
    check_network(
        checker, tested,
        {Model(parse_yaml(text, "shortcut")), input, 2, amps[random.up_to(3) - 1], Task::inference},
        BH_DETERMINISTIC, checked);
    BOOST_REQUIRE_MESSAGE(checker.worst().passed(), text << ": " << checker.worst().text());
    all.merge(checked);
  }
  BOOST_TEST(uses(all, " + "));
  BOOST_TEST(uses(all, "pair 128x128 with writers") == uses(all, "wgmma"));
}

// Each batch norm takes sums from the launch before it, and is held to the values that were stored.
BOOST_DATA_TEST_CASE(a_dense_block_is_verified,
                     data::make({"auto", "mma", "fma"}) * data::make({false, true}), kernels,
                     biased) {
  const TempFolder folder;
  const std::string text = fmt::format(
      "{{input: [3, 4, 4], classes: 3, blocks: {{dense: {{layers: [batch_norm, relu, conv: {{name: "
      "grown, out: 16, kernel: 3, pad: 1, bias: {}}}, concat: {{from: [input, grown]}}]}}}}, "
      "layers: "
      "[conv: {{out: 8, kernel: 1}}, dense: {{repeat: 4}}, batch_norm, linear: {{out: classes}}]}}",
      biased);
  const Verdict verdict =
      run_cell({model_in(folder, text), "amp=O1", "precision=bf16", "optimizer.lr=0.001",
                fmt::format("backend.kernels={}", kernels)});
  BOOST_TEST(verdict.status == "verified", verdict.reason);
}

BOOST_AUTO_TEST_CASE(a_stride_beyond_tma_takes_a_general_kernel) {
  const OpenCell tested(small_cell("custom"));
  CpuOracle cpu;
  GroupChecker checker(tested.backend, cpu.oracle);
  const Model model(parse_yaml("{input: [1, 1, 1], classes: 2, layers: [conv: {out: 24, kernel: 2, "
                               "stride: 9}, linear: {out: 2}]}",
                               "strided"));
  Checked checked;
  check_network(checker, tested, {model, {3, 16, 30, 30}, 2, {2, BH_F16}}, 0, checked);
  BOOST_TEST(checker.worst().passed(), checker.worst().text());
  BOOST_TEST((uses(checked, "mma") || uses(checked, "fma")));
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
