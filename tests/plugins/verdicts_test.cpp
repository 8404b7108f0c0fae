// Right cells are never called wrong, and nearly all are verified.
#include "support/networks.hpp"
#include "support/verdict.hpp"

#include <bench_host/random.hpp>

#include <boost/test/data/test_case.hpp>
#include <fmt/ranges.h>

namespace bh::host::test {
namespace {

namespace data = boost::unit_test::data;

bool is_framework() { return small_cell(tested_backend()).framework; }

void expect_verified(const Names& sets) {
  const Verdict verdict = run_cell(sets);
  BOOST_TEST(verdict.status == "verified",
             fmt::format("{}: {} {}", fmt::join(sets, " "), verdict.status, verdict.reason));
}

/// As it is, and as a backend that shows none of its tensors.
void expect_verified_both_ways(Names sets) {
  sets.emplace_back("measure.steps=3");
  expect_verified(sets);
  if (!is_framework()) {
    sets.push_back(planted("shows: false"));
    expect_verified(sets);
  }
}

/// The settings for `depth` convolutions, each followed by `activation`.
Names chain(const TempFolder& folder, const char* activation, const char* precision, int depth) {
  return {model_in(folder, fmt::format("{{input: [3, 8, 8], classes: 10, blocks: {{unit: "
                                       "{{layers: [conv: {{out: 16, kernel: 3, pad: 1, bias: "
                                       "true}}, {}]}}}}, layers: [unit: {{repeat: {}}}, "
                                       "global_avg_pool, linear: {{out: classes}}]}}",
                                       activation, depth)),
          "amp=O1", std::string("precision=") + precision, "optimizer.lr=0.001", "measure.steps=3"};
}

} // namespace

BOOST_AUTO_TEST_SUITE(verdicts)

// Every other one hides its tensors.
BOOST_AUTO_TEST_CASE(ordinary_networks_and_settings) {
  const TempFolder folder;
  const bool on_cpu = small_cell(tested_backend()).device == "cpu";
  const bool has_tf32 = !on_cpu || tested_backend() == "reference";
  const std::uint64_t count = seeded_cases(on_cpu && !is_framework() ? 50 : 16);
  const std::uint64_t first = random_key(0, tested_backend().c_str()) % 1000 * 10'000;
  std::uint64_t verified = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    const std::string text = ordinary_network(seed);
    Names sets = ordinary_settings(seed, has_tf32, is_framework());
    sets.insert(sets.end(), {model_in(folder, text), "measure.steps=3", "measure.max_time=0.01"});
    if (seed % 2 == 1 && !is_framework()) {
      sets.push_back(planted("shows: false"));
    }
    const Verdict verdict = run_cell(sets);
    verified += verdict.status == "verified" ? 1 : 0;
    const std::string story =
        fmt::format("{} {}\n{}\n{}", verdict.status, verdict.reason, fmt::join(sets, " "), text);
    BOOST_WARN_MESSAGE(verdict.status == "verified", story);
    BOOST_TEST((verdict.status == "verified" || verdict.status == "inconclusive"), story);
  }
  BOOST_TEST_MESSAGE(verified << " of " << count << " are verified");
  BOOST_TEST(count - verified <= (count + 19) / 20);
}

// The pool's gradient is the same for all pixels, so batch norm's is zero.
BOOST_DATA_TEST_CASE(gradients_that_are_truly_zero, data::make({"O0", "O1", "O3"}), amp) {
  const TempFolder folder;
  expect_verified_both_ways(
      {model_in(folder, "{input: [3, 8, 8], classes: 10, layers: [conv: {out: 8, kernel: 3, bias: "
                        "true}, batch_norm, global_avg_pool, linear: {out: classes}]}"),
       "batch=1", std::string("amp=") + amp});
}

// cuDNN's fastest engine for these depthwise weight gradients sums with too little precision.
BOOST_TEST_DECORATOR(*has_graphs())
BOOST_AUTO_TEST_CASE(a_mobilenet_at_full_size_in_fp16) {
  expect_verified_both_ways({"model=mobilenet_v2", "batch=64", "amp=O1", "optimizer.lr=0.001"});
}

// A quiet probe has channels that are off, and these norms see each of them alone.
BOOST_DATA_TEST_CASE(a_norm_after_an_activation_leaves_the_gradients_quiet,
                     data::make({"relu", "clip: {min: 0, max: 6}", "hard_swish"}) *
                         data::make({"batch_norm",
                                     "conv: {out: in, kernel: 3, pad: 1, groups: in}, batch_norm"}),
                     activation, norm) {
  const TempFolder folder;
  const Verdict verdict = run_cell(
      {model_in(folder,
                fmt::format("{{input: [3, 16, 16], classes: 10, blocks: {{unit: {{layers: "
                            "[conv: {{out: 32, kernel: 3, pad: 1}}, batch_norm, {}, {}]}}}}, "
                            "layers: [unit: {{repeat: 8}}, linear: {{out: classes}}]}}",
                            activation, norm)),
       "amp=O1", "batch=16", "optimizer.lr=0.001", "measure.steps=3"});
  BOOST_TEST_REQUIRE(verdict.status == "verified", verdict.reason);
  BOOST_TEST(verdict.record.verification.value().error.value() < 0.04);
}

BOOST_AUTO_TEST_CASE(a_densenet_at_batch_1) {
  expect_verified_both_ways(
      {"model={name: densenet121, growth: 8}", "input=[3, 64, 64]", "batch=1", "classes=10"});
}

BOOST_DATA_TEST_CASE(deep_chains,
                     data::make({"sigmoid", "silu", "relu", "batch_norm, relu"}) *
                         data::make({"fp16", "bf16"}),
                     activation, precision) {
  const TempFolder folder;
  expect_verified_both_ways(chain(folder, activation, precision, 24));
  if (!is_framework()) {
    Names deeper = chain(folder, activation, precision, 200);
    deeper.emplace_back("task=forward_backward"); // It would not train.
    for (const std::string& backend : {"backend=" + tested_backend(), planted("shows: false")}) {
      deeper.push_back(backend);
      const Verdict verdict = run_cell(deeper);
      BOOST_TEST((verdict.status == "verified" || verdict.status == "inconclusive"),
                 verdict.reason);
    }
  }
}

// With these seeds, oneDNN's gradients overflow a layer before the oracle's do, or grow from a
// residue that the oracle's underflow.
BOOST_TEST_DECORATOR(*boost::unit_test::precondition([](auto) {
  return mentions(tested_backend(), "onednn");
}))
BOOST_DATA_TEST_CASE(gradients_that_leave_the_range_of_fp16, data::make({10, 56}), seed) {
  const TempFolder folder;
  Names sets = chain(folder, "batch_norm, relu", "fp16", 200);
  sets.insert(sets.end(), {"task=forward_backward", fmt::format("seed={}", seed)});
  const Verdict verdict = run_cell(sets);
  BOOST_TEST(verdict.status == "inconclusive", verdict.reason);
}

BOOST_TEST_DECORATOR(*boost::unit_test::precondition([](auto) { return !is_framework(); }))
BOOST_DATA_TEST_CASE(groups_as_a_graph_compiler_makes_them,
                     data::make({"pools", "everything"}) * data::make({"fp32", "fp16", "bf16"}) *
                         data::make({false, true}),
                     fuses, precision, shows) {
  const TempFolder folder;
  expect_verified(
      {model_in(folder, "{input: [3, 16, 16], classes: 10, blocks: {stage: {layers: [conv: {out: "
                        "16, kernel: 3, pad: 1, bias: true}, max_pool: {kernel: 2}, relu]}}, "
                        "layers: [stage: {repeat: 3}, linear: {out: classes}]}"),
       std::string("precision=") + precision, "measure.steps=3",
       planted(fmt::format("fuses: {}, shows: {}", fuses, shows))});
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
