// Steps on tokens, values, pixels' labels and targets, on the tested backend and its device.
#include "base/shipped.hpp"
#include "support/rig.hpp"
#include "verify/step_check.hpp"

#include <boost/test/data/test_case.hpp>

namespace bh::host::test {
namespace {

std::string sequence_model() {
  return "model=\"" + shipped_file("conformance/sequences.yaml").string() + '"';
}

std::vector<Epoch> epochs_of(const std::string& model) {
  const TempFolder folder;
  const Names sets{"model=\"" + folder.write("m.yaml", model).string() + '"',
                   "optimizer={name: adam, lr: 0.03}"};
  return Rig(sets).train_briefly();
}

} // namespace

BOOST_AUTO_TEST_SUITE(feed)

BOOST_DATA_TEST_CASE(steps_with_several_inputs_and_outputs_match_the_reference,
                     boost::unit_test::data::make({"loss=cross_entropy", "loss=mse", "loss=sum",
                                                   "task=inference"}) ^
                         boost::unit_test::data::make({"amp=O1", "amp=O2", "amp=O0", "amp=O3"}),
                     change, amp) {
  Rig rig({sequence_model(), change, amp, "batch=3", "accumulate_steps=2"});
  CpuOracle cpu;
  const Dataset samples = small_data(rig.cell);
  Findings findings;
  for (const bool inspects : {false, true}) {
    StepChecker(rig.trainer, cpu.oracle, samples, findings, inspects).check_first();
  }
  BOOST_TEST(findings.inconclusive.empty(), findings.inconclusive);
}

// One token in four is random, so 0.75 + 0.25 / 19 is the best that can be expected.
BOOST_AUTO_TEST_CASE(the_next_token_can_be_learned) {
  const double accuracy =
      epochs_of("{input: [9], input_type: tokens, vocabulary: 19, layers: [embedding: {count: 19, "
                "out: 16}, linear: {out: 19, flatten: false}]}")
          .back()
          .test.accuracy.value();
  BOOST_TEST((accuracy > 0.65 && accuracy < 0.85), accuracy);
}

BOOST_AUTO_TEST_CASE(so_can_the_class_of_a_pixel_or_of_a_sequence) {
  for (const char* model :
       {"{input: [3, 6, 6], classes: 3, layers: [conv: {out: 3, kernel: 1, bias: true}]}",
        "{input: [2, 9], input_type: values, classes: 3, layers: [linear: {out: 3}]}",
        "{input: [9], input_type: tokens, vocabulary: 50, classes: 3, layers: [embedding: {count: "
        "50, out: 8}, mean, linear: {out: 3}]}"}) {
    const double accuracy = epochs_of(model).back().test.accuracy.value();
    BOOST_TEST((accuracy > 0.85 && accuracy <= 1), model << ": " << accuracy);
  }
}

// Targets are uniform within 1, so their variance is a third.
BOOST_AUTO_TEST_CASE(and_a_target) {
  const Score score =
      epochs_of("{input: [16], input_type: values, layers: [linear: {out: 4}]}").back().test;
  BOOST_TEST(score.loss < 0.2);
  BOOST_TEST(!score.accuracy.has_value());
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
