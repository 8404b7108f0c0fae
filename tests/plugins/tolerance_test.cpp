// The oracle's draws of rounding, and the verdicts that follow from them.
#include "verify/tolerance.hpp"

#include "support/rig.hpp"

namespace bh::host::test {
namespace {

/// One fp16 result, whose draws are 10 times its size.
struct SwampedResult : CpuOracle {
  static constexpr std::int32_t output = 1;

  /// On a result that is `gain` times the exact one.
  ToleranceReport judge(double gain, const ToleranceOptions& options) {
    const auto times = [&](double factor) {
      return Arrays{{output, oracle.convert(exact, BH_F64, {factor})}};
    };
    return check_tolerances(
        Evaluator(oracle, graph, 0), times(gain),
        [&](Arithmetic how) { return times(how.kind == Arithmetic::Kind::exact ? 1 : 10); },
        options);
  }

  Shape shape{4, 64};
  Graph graph{{{"x", shape, BH_F16, BH_ACTIVATION, BH_INPUT},
               {"y", shape, BH_F16, BH_ACTIVATION, BH_OUTPUT}},
              {{"layer", "relu", {0}, {output}}}};
  Array exact = oracle.random(shape, BH_F64, 1, 1);
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(tolerances, SwampedResult)

BOOST_AUTO_TEST_CASE(a_swamped_result_is_held_to_its_draws) {
  BOOST_TEST(judge(30, {}).fault == -1);
  BOOST_TEST(judge(30, {}).inconclusive.contains(output));
  BOOST_TEST(judge(50, {}).fault == output);
}

BOOST_AUTO_TEST_CASE(an_excused_result_is_inconclusive_if_finite) {
  const ToleranceReport report = judge(1000, {.excuses_swamped = true});
  BOOST_TEST(report.fault == -1);
  BOOST_TEST(report.inconclusive.contains(output));
  BOOST_TEST(judge(HUGE_VAL, {.excuses_swamped = true}).fault == output);
}

// fp16 has only even numbers here. 2048.75 + 0.75 is nearest to 2050, but 2048 + 0.75 to 2048.
BOOST_AUTO_TEST_CASE(some_draws_round_a_product_before_its_bias) {
  const Graph layer{{{"x", {1, 2}, BH_F16, BH_ACTIVATION, BH_INPUT},
                     {"filter", {1, 2}, BH_F16, BH_FILTER, BH_INPUT},
                     {"bias", {1, 1}, BH_F16, BH_CHANNELS, BH_INPUT},
                     {"y", {1, 1}, BH_F16, BH_ACTIVATION, BH_OUTPUT}},
                    {{"fc", "linear", {0, 1, 2}, {3}}}};
  const Arrays given{{0, oracle.upload({1, 2}, {2048, 0.75})},
                     {1, oracle.upload({1, 2}, {1, 1})},
                     {2, oracle.upload({1, 1}, {0.75})}};
  const auto drawn = [&](int draw) {
    return oracle.download(Evaluator(oracle, layer, 0)
                               .evaluate(given, {3}, {Arithmetic::Kind::rounded, draw})
                               .at(3))[0];
  };
  BOOST_TEST(drawn(0) == 2050);
  BOOST_TEST(drawn(1) == 2048);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
