// Faults that must be caught, planted in the tested backend or beside it.
#include "support/verdict.hpp"

#include <boost/test/data/test_case.hpp>
#include <fmt/ranges.h>

namespace bh::host::test {
namespace {

namespace data = boost::unit_test::data;

Names fault_levels() { return {"O0 fp32", "O1 fp16", "O1 bf16"}; }
Names tasks() { return {"train", "forward_backward", "forward", "inference"}; }

/// A ResNet-18 of 8 to 64 channels, on small images.
Names resnet(const std::string& level, const std::string& task = "train") {
  return {"model={name: resnet18_cifar, width: 8}",
          "input=[3, 16, 16]",
          "task=" + task,
          "amp=" + level.substr(0, 2),
          "precision=" + level.substr(3),
          "optimizer.lr=0.01"};
}

void expect_wrong(Names sets, const Names& more, const std::string& words = "") {
  sets.insert(sets.end(), more.begin(), more.end());
  sets.emplace_back("measure.warmup=100"); // Past the calls at which the faults begin.
  const Verdict verdict = run_cell(sets);
  BOOST_TEST_CONTEXT(fmt::format("{}", fmt::join(sets, " "))) {
    BOOST_TEST_MESSAGE(verdict.reason);
    BOOST_TEST(verdict.status == "wrong", verdict.status << ' ' << verdict.reason);
    BOOST_TEST(mentions(verdict.reason, words));
    BOOST_TEST(!verdict.record.step_ms);
  }
}

bool is_on_cpu() { return small_cell(tested_backend()).device == "cpu"; }

auto on_cpu() {
  return boost::unit_test::precondition(
      [](auto) { return boost::test_tools::assertion_result(is_on_cpu()); });
}

} // namespace

BOOST_AUTO_TEST_SUITE(faults)

BOOST_DATA_TEST_CASE(a_wrong_forward_pass, data::make(fault_levels()) * data::make(tasks()), level,
                     task) {
  for (const char* fault :
       {"fault: zero, op: relu, layer: relu", "fault: last_sample, op: relu, layer: relu",
        "fault: no_relu", "fault: no_relu, layer: layer2.1.relu1"}) {
    expect_wrong(resnet(level, task), {planted(fault)});
  }
}

BOOST_DATA_TEST_CASE(a_wrong_backward_pass, data::make(fault_levels()) * data::make({false, true}),
                     level, shows) {
  for (const char* fault : {"fault: shared_masks", "fault: gain, op: cross_entropy_backward",
                            "fault: gain, op: batch_norm_backward, layer: layer3.0.bn1"}) {
    expect_wrong(resnet(level), {planted(fmt::format("{}, shows: {}", fault, shows))});
  }
}

BOOST_DATA_TEST_CASE(a_gradient_that_overflows_at_every_loss_scale, data::make({false, true}),
                     shows) {
  expect_wrong(
      resnet("O1 fp16", "forward_backward"),
      {planted(fmt::format(
          "fault: gain, size: 1e12, op: batch_norm_backward, layer: layer2.1.bn1, shows: {}",
          shows))},
      "layer2.1.");
}

// On results alone, bf16 would hide a gain of this size.
BOOST_DATA_TEST_CASE(a_hidden_input_of_an_activation_leaves_each_group_checked_alone,
                     data::make({"clip", "silu"}), op) {
  const TempFolder folder;
  const Names sets{
      model_in(folder,
               fmt::format(
                   "{{input: [3, 12, 12], classes: 10, blocks: {{unit: {{layers: [conv: "
                   "{{out: 16, kernel: 3, pad: 1}}, batch_norm, {}: {{name: act{}}}]}}}}, layers: "
                   "[unit: {{repeat: 12}}, global_avg_pool, linear: {{out: classes}}]}}",
                   op, op == std::string("clip") ? ", min: 0, max: 1.5" : "")),
      "amp=O1", "precision=bf16", "optimizer.lr=0.001"};
  Names right = sets;
  right.push_back(planted("fuses: activations, shows: true"));
  BOOST_TEST(run_cell(right).status == "verified");
  expect_wrong(sets,
               {planted("fuses: activations, shows: true, fault: gain, size: 0.015, op: "
                        "batch_norm_backward, layer: unit.6.batch_norm")},
               "unit.6.batch_norm");
}

// In bf16, rounding moves far more of the argmaxes than these faults do.
BOOST_AUTO_TEST_CASE(a_hidden_input_of_a_max_pool_leaves_each_group_checked_alone) {
  const TempFolder folder;
  const Names sets{
      model_in(folder,
               "{input: [3, 64, 64], classes: 10, blocks: {unit: {layers: [conv: {out: 16, "
               "kernel: 3, pad: 1}, batch_norm, relu, max_pool: {kernel: 3, stride: 2, pad: "
               "1}]}}, layers: [unit: {repeat: 4}, linear: {out: classes}]}"),
      "amp=O1", "precision=bf16", "optimizer.lr=0.001"};
  const auto fused = [](const std::string& fault) {
    return planted("fuses: stems, shows: true, fault: " + fault);
  };
  Names right = sets;
  right.push_back(fused("none"));
  const Verdict verdict = run_cell(right);
  BOOST_TEST(verdict.status == "verified", verdict.reason);
  expect_wrong(sets,
               {fused("gain, size: 0.015, op: batch_norm_backward, layer: unit.1.batch_norm")},
               "unit.1.batch_norm");
  expect_wrong(sets, {fused("argmax, size: 4, op: max_pool")}, "where the argmax points");
  expect_wrong(sets, {fused("argmax, size: 9, op: max_pool")}, "points outside the input");
}

// For inference a backend may store nothing of the first layer but its ReLU's result.
BOOST_DATA_TEST_CASE(half_precision_in_an_fp32_cell, data::make(tasks()), task) {
  expect_wrong(resnet("O0 fp32", task),
               {planted(task == "inference" ? "fault: half, op: relu, layer: relu"
                                            : "fault: half, op: conv, layer: conv1")});
}

BOOST_AUTO_TEST_CASE(a_failure_names_the_layer_and_the_element) {
  for (const char* shows : {"false", "true"}) {
    const Verdict verdict = run_cell({planted(fmt::format(
        "fault: second_half, op: conv_backward_weights, layer: conv2, shows: {}", shows))});
    for (const char* part :
         {"conv2: conv_backward_weights of 8x5x3x3 fp32, 8x4x6x6 fp32 to 5x4x3x3 fp32", "pad 1x1",
          "stride 2x2", "The worst element, [", "] of 5x4x3x3, is 0 where "}) {
      BOOST_TEST(mentions(verdict.reason, part));
    }
  }
}

BOOST_DATA_TEST_CASE(work_that_stops_after_some_calls,
                     data::make(fault_levels()) * data::make(tasks()), level, task) {
  const Names small{"task=" + task, "amp=" + level.substr(0, 2), "precision=" + level.substr(3)};
  for (const char* fault :
       {"fault: idle", "fault: stale, op: linear", "fault: second_half, op: relu, layer: first"}) {
    expect_wrong(small, {planted(fmt::format("{}, from: 60", fault))}, "after timing");
  }
}

BOOST_DATA_TEST_CASE(work_that_is_left_out_of_some_timed_steps,
                     data::make(fault_levels()) * data::make(tasks()), level, task) {
  const Names small{"task=" + task, "amp=" + level.substr(0, 2), "precision=" + level.substr(3),
                    "measure.steps=40"};
  for (const char* fault : {"fault: idle", "fault: second_half, op: relu, layer: first"}) {
    for (const char* schedule : {"from: 60, every: 7", "from: 65, until: 66"}) {
      // A GPU's steps take so long through the wrapper that they cannot all be run again.
      if (is_on_cpu() || mentions(fault, "idle") || mentions(schedule, "every")) {
        expect_wrong(small, {planted(fmt::format("{}, {}", fault, schedule))});
      }
    }
  }
}

// Rounds of 40 timed steps and 40 that give latencies: one of these calls is of each kind.
BOOST_DATA_TEST_CASE(an_inference_step_that_is_left_out_once, data::make({780, 820}), call) {
  expect_wrong({"task=inference", "measure={steps: 400, max_time: 0.001}"},
               {planted(fmt::format("fault: idle, from: {0}, until: {0}", call))}, "is stale");
}

BOOST_DATA_TEST_CASE(a_backward_pass_that_is_left_out_once, data::make({"set_to_none", "zero"}),
                     reset) {
  expect_wrong({std::string("grad_reset=") + reset, "measure.steps=40", "deterministic=true"},
               {planted("fault: no_backward, from: 70, until: 70")}, "in timed step");
}

BOOST_DATA_TEST_CASE(a_reset_that_stops_clearing,
                     data::make(fault_levels()) *
                         data::make({"from: 1", "from: 60", "from: 60, every: 5"}),
                     level, schedule) {
  expect_wrong({"amp=" + level.substr(0, 2), "precision=" + level.substr(3)},
               {"grad_reset=" + test_plugin("plugins/lax_reset", schedule),
                planted("shows: true")}); // A replayed graph would not call the reset again.
}

BOOST_DATA_TEST_CASE(work_that_is_not_joined, data::make(tasks()), task) {
  const bool backward = task == "train" || task == "forward_backward";
  Names fault{"batch=64", planted(backward ? "fault: unjoined, op: batch_norm_backward"
                                           : "fault: unjoined, op: conv")};
  // oneDNN keeps addresses in the workspace, which the host may fill while the thread still runs.
  // In a worker that fails the cell, but here it would end the tests.
  if (tested_backend() == "onednn") {
    fault.emplace_back("backend.inner=reference");
  }
  expect_wrong(resnet("O0 fp32", task), fault);
}

BOOST_AUTO_TEST_CASE(claims_that_do_not_hold) {
  expect_wrong({planted("fault: views")}, {}, "flagged as a view");
  expect_wrong({planted("fault: claims_overflow"), "amp=O1"}, {}, "the overflow flag was not set");
  expect_wrong({planted("fault: claims_overflow"), "amp=O0", "loss_scale=dynamic"}, {},
               "the overflow flag was not set");
  expect_wrong(resnet("O2 fp16"), {planted("fault: checks_one")}, "the overflow flag was not set");
}

BOOST_DATA_TEST_CASE(the_other_plans_of_an_epoch,
                     data::make(fault_levels()) * data::make({false, true}), level, shows) {
  const Names sets{"amp=" + level.substr(0, 2), "precision=" + level.substr(3), "epochs=1",
                   "batch=48"};
  const auto with = [&](const char* fault) {
    return planted(fmt::format("{}, shows: {}", fault, shows));
  };
  expect_wrong(sets, {with("plans: evaluation, fault: no_relu, layer: second")}, "in evaluation");
  expect_wrong(sets, {with("plans: short, fault: gain, op: cross_entropy_backward")},
               "in an epoch's last step");
}

BOOST_AUTO_TEST_CASE(an_optimizer_whose_rule_shares_its_fault, *on_cpu()) {
  const auto lax = [](const std::string& name, const std::string& options) {
    return "optimizer=" + test_plugin("lax/lax_" + name, options);
  };
  BOOST_TEST(run_cell({lax("sgd", "until: 0")}).status == "verified");
  expect_wrong({lax("sgd", "until: 0, momentum: 0.9")}, {}, "the update of");
  expect_wrong({lax("sgd", "until: 0, weight_decay: 0.0005")}, {}, "the update of");
  expect_wrong({lax("adamw", "until: 0")}, {}, "the update of");
  expect_wrong({lax("still", "until: 0")}, {}, "leaves it as it was");
  expect_wrong({lax("sgd", "from: 60")}, {}, "after timing");
  expect_wrong({lax("sgd", "from: 60, until: 60, lr: 0.01")}, {}, "the update in timed step");
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
