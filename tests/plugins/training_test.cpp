// Whole steps on the tested backend, with its device's optimizer and scaler.
#include "measure/timing.hpp"
#include "step/initial_values.hpp"
#include "support/errors.hpp"
#include "support/rig.hpp"

#include <boost/test/data/test_case.hpp>

#include <set>

namespace bh::host::test {
namespace {

namespace data = boost::unit_test::data;

Values weights_after_training(const std::string& amp, const std::string& change) {
  Rig rig({"deterministic=true", "model.width=24", "augment=true", "amp=" + amp, change});
  rig.train_briefly();
  return rig.parameters();
}

/// From the usual values, but with `value` throughout one variable.
void restart_with(Rig& rig, const std::string& name, double value) {
  const Network& network = rig.executor.full_plan().network;
  rig.trainer.restart([&](std::size_t i, std::int64_t first, std::int64_t count) {
    return network.tensor(network.variables[i].tensor).name == name
               ? Values(count, value)
               : default_values(network, 0)(i, first, count);
  });
}

} // namespace

BOOST_AUTO_TEST_SUITE(training)

BOOST_DATA_TEST_CASE(every_level_learns, data::make({"O0", "O1", "O2", "O3"}), amp) {
  Rig rig({std::string("amp=") + amp, "optimizer.lr=0.05", "model.width=8", "input=[3, 16, 16]"});
  const std::vector<Epoch> epochs = rig.train_briefly();
  BOOST_TEST(epochs[2].train.loss < 0.7 * epochs[0].train.loss);
  BOOST_TEST(epochs[2].test.accuracy.value() > 0.85);
}

BOOST_AUTO_TEST_CASE(an_epoch_covers_every_sample_under_a_cosine) {
  Rig rig({"accumulate_steps=3"});
  const std::vector<Epoch> epochs = rig.train_briefly();
  BOOST_TEST(epochs[0].steps == 9); // 25 batches of 8 and one of 3, three at a time.
  BOOST_TEST(epochs[0].test_batches == 4);
  BOOST_TEST(rig.executor.read_state().cursor == 3U * 203);
  BOOST_TEST(rig.executor.read_state().updates == 27U);
  BOOST_TEST(
      relative_error({epochs[0].learning_rate, epochs[1].learning_rate, epochs[2].learning_rate},
                     {0.1, 0.075, 0.025}) < 1e-12);
}

// Without batch norm, it does not matter how an update's samples are divided.
BOOST_DATA_TEST_CASE(an_epochs_last_update_weighs_its_samples_alike, data::make({12, 14}), images) {
  const TempFolder folder;
  const std::string model = folder.write(
      "m.yaml",
      "{input: [3, 4, 4], classes: 3, layers: [linear: {out: 8}, relu, linear: {out: 3}]}");
  const auto trained = [&](int batch, int batches) {
    Rig rig({"model=\"" + model + '"', "batch=" + std::to_string(batch),
             "accumulate_steps=" + std::to_string(batches)},
            images);
    rig.train_briefly();
    return rig.parameters();
  };
  BOOST_TEST(relative_error(trained(4, 2), trained(8, 1)) < 1e-6);
}

BOOST_DATA_TEST_CASE(resets_give_the_same_bits_as_set_to_none,
                     data::make({"O0", "O1", "O2"}) *
                         data::make({"zero", "zero_flat", "set_to_none"}),
                     amp, reset) {
  BOOST_TEST(weights_after_training(amp, std::string("grad_reset=") + reset) ==
             weights_after_training(amp, "grad_reset=set_to_none"));
}

BOOST_AUTO_TEST_CASE(the_seed_changes_the_run) {
  BOOST_TEST(weights_after_training("O0", "seed=1") != weights_after_training("O0", "seed=2"));
}

BOOST_AUTO_TEST_CASE(graph_replay_equals_plain_launches_under_a_changing_rate, *has_graphs()) {
  BOOST_TEST(Rig().trainer.replays());
  BOOST_TEST(!Rig({"backend.cuda_graph=false"}).trainer.replays());
  for (const char* amp : {"O0", "O1", "O2"}) {
    const Values replayed = weights_after_training(amp, "backend.cuda_graph=true");
    BOOST_TEST(replayed == weights_after_training(amp, "backend.cuda_graph=false"));
    BOOST_TEST(replayed == weights_after_training(amp, "backend.side_stream=false"));
  }
}

BOOST_AUTO_TEST_CASE(a_stem_of_three_channels_reaches_the_tensor_cores_in_fp16, *has_graphs()) {
  Rig rig({"model=resnet18_cifar", "amp=O1", "batch=128", "deterministic=true"});
  const CompiledPlan& plan = rig.executor.full_plan().plan;
  const std::vector<Node>& nodes = plan.graph().nodes;
  const auto stem = std::ranges::find(nodes, "conv", &Node::op) - nodes.begin();
  BOOST_TEST((plan.group_of(static_cast<std::int32_t>(stem)).flags & BH_GROUP_TENSOR_CORES) != 0U);
}

BOOST_AUTO_TEST_CASE(recomputing_saves_memory_and_changes_no_bit, *has_graphs()) {
  for (const char* amp : {"O0", "O1", "O3"}) {
    BOOST_TEST(weights_after_training(amp, "backend.recompute_mib=0") ==
               weights_after_training(amp, "backend.recompute_mib=1024"));
  }
  for (const char* model :
       {"model={name: densenet121, growth: 8, depths: [12, 1, 1, 1]}", "model=efficientnet_b0"}) {
    const auto trained = [&](const std::string& limit) {
      Rig rig({"deterministic=true", "amp=O3", "input=[3, 64, 64]", "batch=2", "grad_reset=zero",
               "backend.recompute_mib=" + limit, model});
      rig.run_steps(1);
      return std::pair(rig.executor.full_plan().plan.info().workspace_bytes, rig.parameters());
    };
    const auto recomputed = trained("0");
    const auto kept = trained("1024");
    BOOST_TEST(recomputed.first < kept.first);
    BOOST_TEST(recomputed.second == kept.second);
  }
}

BOOST_AUTO_TEST_CASE(borrowing_the_gradients_memory_saves_some_and_changes_no_bit, *has_graphs()) {
  const auto trained = [](const std::string& reset) {
    Rig rig({"deterministic=true", "amp=O1", "loss_scale=128", "batch=2", "grad_reset=" + reset,
             "model={name: resnet18_cifar, width: 64}", "input=[3, 32, 32]"});
    rig.run_steps(2);
    return std::pair(rig.executor.full_plan().plan.info().workspace_bytes, rig.parameters());
  };
  const auto borrowing = trained("set_to_none");
  const auto adding = trained("zero_flat");
  BOOST_TEST(borrowing.first < adding.first);
  BOOST_TEST((borrowing.second == adding.second));
}

BOOST_AUTO_TEST_CASE(a_large_variable_loads_in_pieces_as_it_would_whole) {
  const TempFolder folder;
  const std::string model = folder.write(
      "m.yaml",
      "{input: [3, 33, 33], classes: 1501, init: {linear: 0.1}, layers: [linear: {out: classes}]}");
  Rig rig({"model=\"" + model + "\"", "amp=O2"});
  Values expected = default_values(rig.executor.full_plan().network, 0)(0, 0, 1501L * 3 * 33 * 33);
  std::ranges::transform(expected, expected.begin(), std::bind_front(round_to, BH_F16));
  BOOST_TEST((rig.executor.model().value(0) == expected));
  BOOST_TEST((rig.executor.model().copy(0) == expected));
}

BOOST_DATA_TEST_CASE(overflow_skips_the_step_and_halves_the_scale, data::make({"O1", "O2"}), amp) {
  Rig rig({std::string("amp=") + amp, "deterministic=true"});
  Rig undisturbed({std::string("amp=") + amp, "deterministic=true"});
  for (Rig* each : {&rig, &undisturbed}) {
    each->set_scale(256);
    each->run_steps(1);
  }
  const Values before = rig.parameters();
  rig.set_scale(0x1p24F);
  rig.run_steps(1);
  const bh_step_state state = rig.executor.read_state();
  BOOST_TEST(rig.parameters() == before);
  BOOST_TEST(state.loss_scale == 0x1p23F);
  BOOST_TEST(state.skipped == 1U);
  BOOST_TEST(state.updates == 1U);
  BOOST_TEST(state.overflow == 0U);

  // The momentum was left alone too: the next update is the one that would have come.
  rig.set_scale(256);
  undisturbed.executor.edit_state([&](bh_step_state& other) { other.cursor = state.cursor; });
  rig.run_steps(1);
  undisturbed.run_steps(1);
  BOOST_TEST(rig.parameters() != before);
  BOOST_TEST(rig.parameters() == undisturbed.parameters());
}

BOOST_AUTO_TEST_CASE(the_scale_doubles_on_the_2000th_clean_step) {
  Rig rig({"amp=O1"});
  BOOST_TEST(rig.executor.read_state().loss_scale == 65536);
  rig.set_scale(4);
  rig.executor.edit_state([](bh_step_state& state) { state.clean_streak = 1998; });
  rig.run_steps(1);
  BOOST_TEST(rig.executor.read_state().loss_scale == 4);
  rig.run_steps(1);
  BOOST_TEST(rig.executor.read_state().loss_scale == 8);
}

BOOST_AUTO_TEST_CASE(a_static_scale_never_skips) {
  Rig rig({"amp=O2", "loss_scale=1.0e9"});
  rig.run_steps(1);
  BOOST_TEST(rig.executor.read_state().skipped == 0U);
  BOOST_TEST(rig.executor.read_state().loss_scale == 1e9F);
  BOOST_TEST(!std::isfinite(root_mean_square(rig.parameters())));
}

BOOST_AUTO_TEST_CASE(a_run_that_only_overflows_stops_at_the_floor_and_fails) {
  Rig rig({"amp=O1"});
  restart_with(rig, "stem.weight", 60'000);
  rig.run_steps(40);
  BOOST_TEST(rig.executor.read_state().loss_scale == 0x1p-14F);
  BOOST_TEST(rig.executor.read_state().skipped == 40U);
  BOOST_TEST(mentions(error_of([&] { require_progress(rig.trainer.read_state()); }),
                      "every step overflows"));
}

BOOST_AUTO_TEST_CASE(statistics_that_an_overflow_has_spoilt_are_not_evaluated_with) {
  Rig rig({"amp=O1"});
  const Network& network = rig.executor.full_plan().network;
  const TrainingSetup setup{2, false, 16};
  Progress silent;
  prepare_training(rig.trainer, setup);
  const std::string name = network.tensor(network.variables[3].tensor).name;
  const auto spoil = [&](const Epoch&) { restart_with(rig, name, NAN); };
  BOOST_TEST(mentions(error_of([&] { train(rig.trainer, setup, silent, spoil); }), name));
}

BOOST_AUTO_TEST_CASE(an_overflow_clears_gradients_that_pile_up) {
  Rig rig({"amp=O1", "grad_reset=never"});
  rig.set_scale(0x1p24F);
  rig.run_steps(1);
  BOOST_TEST(rig.executor.read_state().skipped == 1U);
  BOOST_TEST(root_mean_square(rig.parameters(&ModelState::gradient)) == 0);
}

BOOST_AUTO_TEST_CASE(adam_in_pure_fp16_survives_zero_and_tiny_gradients) {
  Rig rig({"amp=O3", "optimizer=adam"});
  restart_with(rig, "fc.weight", 0); // No gradient gets past the last layer at first.
  const Values before = rig.parameters();
  rig.run_steps(3);
  BOOST_TEST(root_mean_square(rig.parameters(), before) > 1e-4);
  BOOST_TEST(root_mean_square(rig.parameters(), before) < 4e-3); // A step is about lr, 1e-3.
}

BOOST_DATA_TEST_CASE(only_training_changes_the_weights,
                     data::make({"forward_backward", "forward", "inference"}), task) {
  Rig rig({std::string("task=") + task, "amp=O1"});
  const Values weights = rig.parameters();
  const Values running_mean = rig.executor.model().value(3);
  rig.run_steps(2);
  BOOST_TEST(rig.parameters() == weights);
  BOOST_TEST((rig.executor.model().value(3) == running_mean) == (task == std::string("inference")));
  BOOST_TEST(rig.executor.read_state().cursor == 16U);
}

BOOST_AUTO_TEST_CASE(dropout_draws_a_new_mask_for_each_sample_and_step) {
  const TempFolder folder;
  const std::string model =
      folder.write("m.yaml", "{input: [3, 40, 40], classes: 2, layers: [dropout: {p: 0.25}]}");
  Rig rig({"task=forward", "model=\"" + model + "\""});
  std::set<std::vector<bool>> masks;
  for (int step = 0; step < 3; ++step) {
    rig.run_steps(1);
    const Values y = rig.executor.output();
    BOOST_TEST(std::abs(std::ranges::count(y, 0.0) - 9600) < 400); // Of 38,400.
    for (auto sample = y.begin(); sample != y.end(); sample += 4800) {
      masks.emplace(sample, sample + 4800);
    }
  }
  BOOST_TEST(masks.size() == 24U);
}

BOOST_AUTO_TEST_CASE(o2_masters_start_from_the_rounded_weights_and_o1_weights_do_not) {
  Rig o1({"amp=O1"});
  Rig o2({"amp=O2"});
  BOOST_TEST(o1.parameters() != o1.parameters(&ModelState::copy));
  BOOST_TEST(o2.parameters() == o1.parameters(&ModelState::copy));
}

BOOST_AUTO_TEST_CASE(timing_counts_its_steps_and_lets_the_scale_settle) {
  Rig rig({"amp=O1"});
  Progress silent;
  Sampler sampler(rig.trainer, {.steps = 23, .warmup = 5}, silent);
  while (sampler.sampling_state() != SamplingState::done) {
    sampler.run_round();
  }
  const Timing& timing = sampler.timing();
  BOOST_TEST(timing.steps == 23);
  BOOST_TEST(timing.warmup_steps >= 5);
  BOOST_TEST(timing.state.updates + timing.state.skipped == 23U + timing.warmup_steps);
  BOOST_TEST(timing.samples.median() > 0);
  BOOST_TEST(!timing.samples.every_one_skips());
}

BOOST_AUTO_TEST_CASE(groups_run_one_by_one_and_signal_each_gradient_once) {
  Rig rig({"deterministic=true"});
  const BatchPlan& plan = rig.executor.full_plan();
  rig.executor.enqueue(plan);
  const Values whole = rig.parameters(&ModelState::gradient);
  rig.executor.model().clear_gradients();

  const Buffer workspace = rig.device->allocate(plan.plan.info().workspace_bytes);
  std::multiset<std::int32_t> signalled;
  bh_run run{};
  run.buffers = plan.buffers.data();
  run.workspace = workspace.get();
  run.state = rig.executor.device_state();
  run.stream = rig.device->stream();
  run.group_count = 1;
  run.user = &signalled;
  run.gradient_ready = [](void* user, std::int32_t tensor, bh_stream) {
    static_cast<std::multiset<std::int32_t>*>(user)->insert(tensor);
  };
  for (; run.first_group < plan.plan.info().groups.size(); ++run.first_group) {
    plan.plan.run(run);
  }
  BOOST_TEST(rig.parameters(&ModelState::gradient) == whole);
  for (const Variable& variable : plan.network.variables) {
    BOOST_TEST(signalled.count(variable.gradient) == (variable.trainable() ? 1U : 0U));
  }
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
