// How small a fault is caught. docs/method.md states the bounds that this holds.
#include "support/networks.hpp"
#include "support/verdict.hpp"
#include "verify/trial.hpp"

#include <bench_host/random.hpp>

#include <boost/test/data/test_case.hpp>
#include <fmt/ranges.h>

namespace bh::host::test {
namespace {

namespace data = boost::unit_test::data;

/// By precision: for a plan that shows its tensors, and for one that does not.
const std::map<std::string, std::array<double, 2>> sensitivities{
    {"fp32", {1e-4, 1e-3}}, {"tf32", {4e-3, 0.1}}, {"fp16", {4e-3, 0.1}}, {"bf16", {3e-2, 0.3}}};

struct Fault {
  std::string options; ///< Of the planted backend.
  double size;         ///< Relative to the result of the node that it strikes.
};

/// In one node of the cell's step.
Fault random_fault(const Names& sets, std::uint64_t seed, double usual_size) {
  const Workload workload = workload_of(small_cell(tested_backend(), sets).settings);
  std::vector<Node> nodes = workload.network(workload.input.n).graph.nodes;
  std::erase_if(nodes, [](const Node& node) { return node.op == "cast"; });
  const Node& node = nodes[random_bits(seed, 0) % nodes.size()];
  const std::array others{"zero", "last_sample", "second_half", "half", "no_relu"};
  const std::uint64_t kind = random_bits(seed, 1) % 12;
  const std::string name = kind < others.size() ? others.at(kind) : "gain";
  const double size = usual_size * std::pow(10, random_signed(seed, 2) - 0.1);
  return {
      fmt::format("op: {}, layer: {}, fault: {}, size: {:.9f}", node.op, node.layer, name, size),
      name == "gain"   ? size
      : name == "half" ? 2e-4
                       : 1};
}

/// The most that the fault changes one of a step's results by, relative to that result. It is
/// measured in fp32 and between two runs of the backend, on weights that the checks do not use.
double change_by(const std::string& fault, Names sets) {
  sets.insert(sets.end(), {"amp=O0", "precision=fp32", "grad_reset=set_to_none"});
  const auto results_with = [&](const std::string& options) {
    sets.push_back(planted(options));
    Rig rig(sets);
    Oracle oracle(rig.device, find_tool_plugins(built_plugins(), rig.cell).device_reference);
    const StepGraphs graphs(oracle, rig.trainer.workload(), small_data(rig.cell), Mode::step,
                            rig.trainer.full_step());
    const Network& network = graphs.network();
    const ProbeKind kind = network.loss >= 0 ? ProbeKind::quiet : ProbeKind::live;
    make_trial(graphs, rig.trainer.workload(), small_data(rig.cell), kind, 1).load(rig.trainer);
    rig.run_steps(1);
    std::vector<Values> results;
    for (const std::int32_t tensor : graphs.results()) {
      results.push_back(download(rig.executor.place(rig.executor.full_plan(), tensor)));
    }
    return results;
  };
  const std::vector<Values> right = results_with("fault: none");
  const std::vector<Values> wrong = results_with(fault);
  double largest = 0;
  for (const Values& values : right) {
    largest = std::max(largest, root_mean_square(values));
  }
  double change = 0;
  for (std::size_t i = 0; i < right.size(); ++i) {
    // Some gradients are zero but for rounding.
    change = std::max(change, root_mean_square(wrong[i], right[i]) /
                                  std::max(root_mean_square(right[i]), largest / 100));
  }
  return change;
}

} // namespace

BOOST_AUTO_TEST_SUITE(sensitivity)

BOOST_DATA_TEST_CASE(faults_at_random_layers_are_caught_above_the_stated_size,
                     data::make({"fp32", "tf32", "fp16", "bf16"}) * data::make({true, false}),
                     precision, shows) {
  const TempFolder folder;
  const double bound = sensitivities.at(precision)[shows ? 0 : 1];
  const std::uint64_t count = seeded_cases(12);
  double largest_missed = 0;
  int above = 0;
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::uint64_t seed = random_bits(random_key(shows ? 1 : 0, precision), i) >> 40;
    const std::string text = ordinary_network(seed);
    Names sets = ordinary_settings(seed, true, false);
    sets.insert(sets.end(), {model_in(folder, text), "batch=8", "measure.steps=3",
                             "measure.max_time=0.01", std::string("precision=") + precision,
                             mentions(precision, "32") ? "amp=O0" : "amp=O1"});
    const Fault fault = random_fault(sets, seed, bound);
    // A change that only the network's own instability magnifies is no more than rounding's.
    const double change = std::min(fault.size, change_by(fault.options, sets));
    sets.push_back(planted(fmt::format("{}, shows: {}", fault.options, shows)));
    const Verdict verdict = run_cell(sets);
    above += change > bound ? 1 : 0;
    largest_missed =
        verdict.status == "verified" ? std::max(largest_missed, change) : largest_missed;
    BOOST_TEST((change <= bound || verdict.status == "wrong" || verdict.status == "inconclusive"),
               fmt::format("a change of {:.2g} is {} {}\n{}\n{}", change, verdict.status,
                           verdict.reason, fmt::join(sets, " "), text));
  }
  BOOST_TEST_MESSAGE(fmt::format("{}, {}: {} of {} faults above {}; the largest missed is {:.2g}",
                                 precision, shows ? "inspected" : "results only", above, count,
                                 bound, largest_missed));
  BOOST_TEST(above >= 3);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
