// Small graphs whose results are known without an oracle, so that `reference` is tested too.
#include "step/isolated_run.hpp"
#include "support/rig.hpp"

namespace bh::host::test {
namespace {

Graph one_node(Node node, std::vector<Tensor> tensors) {
  return {std::move(tensors), {std::move(node)}};
}

} // namespace

BOOST_AUTO_TEST_SUITE(op_values)

// oneDNN 2.6's first choice for this shape writes past its scratch memory.
BOOST_AUTO_TEST_CASE(a_strided_1x1_weight_gradient_stays_within_its_workspace) {
  const OpenCell tested(small_cell(tested_backend()));
  const Device& device = tested.device.get();
  const CompiledPlan plan =
      tested.backend.compile(one_node({"conv",
                                       "conv_backward_weights",
                                       {0, 1},
                                       {2},
                                       {{"stride", {2, 2}}, {"pad", {0, 0}}, {"dilation", {1, 1}}},
                                       BH_BACKWARD},
                                      {{"dy", {5, 35, 7, 6}, BH_F32, BH_ACTIVATION, BH_INPUT},
                                       {"x", {5, 3, 14, 12}, BH_F32, BH_ACTIVATION, BH_INPUT},
                                       {"dw", {35, 3}, BH_F32, BH_FILTER, BH_OUTPUT}}),
                             BH_UNTIMED);
  std::vector<Buffer> owned;
  std::vector<void*> buffers;
  for (const Tensor& tensor : plan.graph().tensors) {
    buffers.push_back(owned.emplace_back(device.allocate_zeroed(tensor.bytes())).get());
  }
  std::vector<std::uint8_t> guard(1 << 20);
  const Buffer workspace = device.allocate(plan.info().workspace_bytes + guard.size());
  device.fill(workspace.get(), 0xA5, plan.info().workspace_bytes + guard.size());
  bh_run run{};
  run.buffers = buffers.data();
  run.workspace = workspace.get();
  run.stream = device.stream();
  plan.run(run);
  device.copy_now(guard.data(), offset_by(workspace.get(), plan.info().workspace_bytes),
                  guard.size());
  BOOST_TEST(std::ranges::count(guard, 0xA5) == std::ssize(guard));
}

BOOST_AUTO_TEST_CASE(batch_norm_keeps_its_precision_under_a_large_mean) {
  const OpenCell tested(small_cell(tested_backend()));
  const Shape shape{70'001, 3, 1, 1};
  std::vector<Tensor> tensors{{"x", shape, BH_F32, BH_ACTIVATION, BH_INPUT},
                              {"y", shape, BH_F32, BH_ACTIVATION, BH_OUTPUT}};
  for (const std::int32_t role : {BH_INPUT, BH_INPUT, BH_STATE, BH_STATE, BH_OUTPUT, BH_OUTPUT}) {
    tensors.push_back({"channels", {1, 3}, BH_F32, BH_CHANNELS, role});
  }
  const Node node{
      "bn", "batch_norm", {0, 2, 3, 4, 5}, {1, 6, 7, 4, 5}, {{"eps", {1e-5}}, {"momentum", {0.1}}}};
  Values x = random_values(1, shape.elements(), std::sqrt(3.0));
  std::ranges::for_each(x, [](double& value) { value += 3000; });
  IsolatedRun run(tested.backend, one_node(node, tensors), 0);
  run.run({{0, x}, {2, {1, 1, 1}}, {3, {0, 0, 0}}, {4, {0, 0, 0}}, {5, {1, 1, 1}}}, BH_OVERWRITE);
  BOOST_TEST(std::abs(root_mean_square(run.read(1)) - 1) < 1e-4);
  BOOST_TEST(relative_error(run.read(4), {300, 300, 300}) < 1e-5);
}

BOOST_AUTO_TEST_CASE(relu_passes_a_nan_and_its_gradient_selects) {
  const OpenCell tested(small_cell(tested_backend()));
  const auto tensor = [](std::int32_t role) {
    return Tensor{"t", {1, 3}, BH_F16, BH_ACTIVATION, role};
  };
  const Graph graph{
      {tensor(BH_INPUT), tensor(BH_OUTPUT), tensor(BH_INPUT), tensor(BH_OUTPUT)},
      {{"r", "relu", {0}, {1}}, {"r", "relu_backward", {2, 1}, {3}, {}, BH_BACKWARD}}};
  IsolatedRun run(tested.backend, graph, 0);
  run.run({{0, {NAN, -1, 2}}, {2, {5, HUGE_VAL, 7}}}, BH_OVERWRITE);
  BOOST_TEST(std::isnan(run.read(1)[0]));
  BOOST_TEST(run.read(3) == (Values{5, 0, 7}));
}

BOOST_AUTO_TEST_CASE(max_pool_takes_the_first_maximum_and_the_last_nan) {
  const OpenCell tested(small_cell(tested_backend()));
  const Node node{
      "p", "max_pool", {0}, {1, 2}, {{"kernel", {2, 2}}, {"stride", {2, 2}}, {"pad", {0, 0}}}};
  IsolatedRun run(tested.backend,
                  one_node(node, {{"x", {2, 1, 2, 2}, BH_F32, BH_ACTIVATION, BH_INPUT},
                                  {"y", {2}, BH_F32, BH_ACTIVATION, BH_OUTPUT},
                                  {"argmax", {2}, BH_U8, BH_ACTIVATION, BH_OUTPUT}}),
                  0);
  run.run({{0, {-3, -1, -1, -2, NAN, 9, NAN, 10}}}, BH_OVERWRITE);
  BOOST_TEST(run.read(2) == (Values{1, 2}));
  BOOST_TEST(std::isnan(run.read(1)[1]));
}

// Each channel holds 1, 3, -3 and 3. The gamma of 0 and the last beta make all four tie.
BOOST_AUTO_TEST_CASE(a_max_pool_after_batch_norm_and_relu_follows_the_sign_of_gamma) {
  const OpenCell tested(small_cell(tested_backend()));
  const Shape image{1, 4, 2, 2};
  Graph graph{{{"x", image, BH_F16, BH_ACTIVATION, BH_INPUT},
               {"normalised", image, BH_F16, BH_ACTIVATION},
               {"rectified", image, BH_F16, BH_ACTIVATION},
               {"y", {1, 4}, BH_F16, BH_ACTIVATION, BH_OUTPUT},
               {"argmax", {1, 4}, BH_U8, BH_ACTIVATION, BH_OUTPUT}},
              {{"bn",
                "batch_norm",
                {0, 5, 6, 7, 8},
                {1, 9, 10, 7, 8},
                {{"eps", {10}}, {"momentum", {0.1}}}},
               {"relu", "relu", {1}, {2}},
               {"pool",
                "max_pool",
                {2},
                {3, 4},
                {{"kernel", {2, 2}}, {"stride", {2, 2}}, {"pad", {0, 0}}}}}};
  for (const std::int32_t role : {BH_INPUT, BH_INPUT, BH_STATE, BH_STATE, BH_OUTPUT, BH_OUTPUT}) {
    graph.add({"channels", {1, 4}, BH_F32, BH_CHANNELS, role});
  }
  const Values x{1, 1, 1, 1, 3, 3, 3, 3, -3, -3, -3, -3, 3, 3, 3, 3};
  IsolatedRun run(tested.backend, graph, 0);
  run.run({{0, x}, {5, {2, -2, 0, 2}}, {6, {1, 1, 1, -9}}, {7, Values(4, 0)}, {8, Values(4, 1)}},
          BH_OVERWRITE);
  BOOST_TEST(run.read(3) == (Values{2, 3, 1, 0}));
  BOOST_TEST(run.read(4) == (Values{1, 2, 0, 0}));
}

BOOST_AUTO_TEST_CASE(softmax_of_huge_equal_logits_is_uniform) {
  const OpenCell tested(small_cell(tested_backend()));
  IsolatedRun run(
      tested.backend,
      one_node({"s", "softmax", {0}, {1}}, {{"x", {1, 4}, BH_F32, BH_ACTIVATION, BH_INPUT},
                                            {"y", {1, 4}, BH_F32, BH_ACTIVATION, BH_OUTPUT}}),
      0);
  run.run({{0, Values(4, 1e30)}}, BH_OVERWRITE);
  BOOST_TEST(relative_error(run.read(1), Values(4, 0.25)) < 1e-6);
}

BOOST_AUTO_TEST_CASE(unknown_ops_and_attributes_are_unsupported) {
  const OpenCell tested(small_cell(tested_backend()));
  for (const Node& node :
       {Node{"layer", "no_such_op", {0}, {1}}, Node{"layer", "relu", {0}, {1}, {{"leak", {1}}}}}) {
    const Graph graph = one_node(node, {{"x", {}, BH_F32, BH_ACTIVATION, BH_INPUT},
                                        {"y", {}, BH_F32, BH_ACTIVATION, BH_OUTPUT}});
    BOOST_CHECK_EXCEPTION(tested.backend.compile(graph, 0), Error, [](const Error& error) {
      return error.status() == BH_UNSUPPORTED && mentions(error.what(), "cannot run layer");
    });
  }
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
