// The oracle against PyTorch in fp64. tests/data/make_pytorch_values.py makes the values.
#include "base/json.hpp"
#include "step/isolated_run.hpp"
#include "support/errors.hpp"
#include "support/rig.hpp"
#include "verify/trial.hpp"

#include "common/cpu/products.hpp"

#include <set>

namespace bh::host::test {
namespace {

constexpr double tolerance = 1e-12;

Json pytorch_values() { return Json::parse(read_text(data_file("pytorch_values.json"))); }

std::int32_t add_tensor(Graph& graph, const Json& stored, std::int32_t role) {
  const Json& sizes = stored["shape"];
  return graph.add({"t", {sizes[0], sizes[1], sizes[2], sizes[3]}, BH_F64, BH_ACTIVATION, role});
}

} // namespace

BOOST_AUTO_TEST_SUITE(reference)

BOOST_AUTO_TEST_CASE(every_op_agrees_with_pytorch) {
  const OpenCell open(small_cell("reference"));
  const Json values = pytorch_values();
  Ops untested = cpu::with_products(cpu::plain_ops<double>(), nullptr);
  for (const Json& op : values["ops"]) {
    Graph graph;
    Node node{"layer", op["op"], {}, {}, op["attributes"]};
    node.phase = node.op.find("backward") != std::string::npos ? BH_BACKWARD : BH_FORWARD;
    TensorValues inputs;
    for (const Json& input : op["inputs"]) {
      node.inputs.push_back(add_tensor(graph, input, BH_INPUT));
      inputs[node.inputs.back()] = input["values"].get<Values>();
    }
    for (const Json& output : op["outputs"]) {
      node.outputs.push_back(add_tensor(graph, output, BH_OUTPUT));
    }
    graph.nodes.push_back(node);
    IsolatedRun run(open.backend, graph, 0);
    run.run(inputs, BH_OVERWRITE);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const double error =
          worst_element_error(run.read(node.outputs[i]), op["outputs"][i]["values"]);
      BOOST_TEST(error < tolerance, node.op << " output " << i << " is off by " << error);
    }
    untested.erase(node.op);
  }
  BOOST_TEST(untested.empty());
}

BOOST_AUTO_TEST_CASE(three_sgd_steps_of_a_residual_network_agree_with_pytorch) {
  const Json expected = pytorch_values()["training"];
  const OpenCell open(small_cell("reference", {"batch=4", "optimizer.weight_decay=5.0e-4"}));
  // One batch is the whole data set, so its order does not matter.
  const Split split{SharedBytes(expected["pixels"].get<std::vector<std::uint8_t>>()),
                    expected["labels"]};
  Workload workload = workload_of(open.cell.settings);
  workload.amp = {0, BH_F64};
  Executor executor(open.backend, workload,
                    {{1, 3, 6, 6}, 3, {0.5, 0.5, 0.5}, {0.25, 0.25, 0.25}, split, split});
  Trainer trainer(executor, open.cell);
  const Network& network = executor.full_plan().network;
  std::vector<Values> before;
  before.reserve(network.variables.size());
  for (const Variable& variable : network.variables) {
    before.push_back(expected["before"].at(network.tensor(variable.tensor).name));
  }
  BOOST_TEST(before.size() == expected["before"].size());
  trainer.restart([&](std::size_t i, std::int64_t first, std::int64_t count) {
    return Values(before[i].begin() + first, before[i].begin() + first + count);
  });

  const auto loss_of = [&](const auto& enqueue) {
    executor.edit_state([](bh_step_state& state) { state.loss_sum = 0; });
    enqueue();
    return executor.read_state().loss_sum / 4;
  };
  for (const double loss : expected["losses"]) {
    BOOST_TEST(std::abs(loss_of([&] { trainer.step({4}); }) - loss) < tolerance);
  }
  for (std::size_t i = 0; i < before.size(); ++i) {
    const std::string& name = network.tensor(network.variables[i].tensor).name;
    BOOST_TEST(worst_element_error(executor.model().value(i), expected["after"][name]) < tolerance,
               name);
  }
  const double test_loss = loss_of([&] { executor.enqueue(executor.plan(4, Mode::evaluation)); });
  BOOST_TEST(std::abs(test_loss - expected["test_loss"].get<double>()) < tolerance);
}

BOOST_AUTO_TEST_CASE(each_draw_of_the_rounding_noise_is_another_of_the_same_size) {
  CpuOracle cpu;
  const Cell cell = small_cell("reference", {"amp=O1"});
  const Workload workload = workload_of(cell.settings);
  const StepGraphs graphs(cpu.oracle, workload, small_data(cell), Mode::step, {8});
  Trial trial = make_trial(graphs, workload, small_data(cell), ProbeKind::quiet, 0);
  trial.loss_scale = 256;
  const auto gradient = [&](Arithmetic arithmetic) {
    return cpu.oracle.download(
        trial.compute(arithmetic).at(graphs.network().variables[0].gradient));
  };
  const auto noise = [&](int draw) {
    return relative_error(gradient({Arithmetic::Kind::rounded, draw}), gradient({}));
  };
  const std::set<double> draws{noise(0), noise(1), noise(2), noise(2)};
  BOOST_TEST(draws.size() == 3U);
  BOOST_TEST(*draws.rbegin() < 4 * *draws.begin());
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
