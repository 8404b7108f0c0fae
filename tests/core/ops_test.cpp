// The ops' definitions. The oracle runs the host's own backward pass, and would agree with a fault
// in it, so that pass is held to finite differences of the forward pass.
#include "base/shipped.hpp"
#include "base/yaml.hpp"
#include "support/networks.hpp"
#include "support/rig.hpp"
#include "verify/evaluator.hpp"

#include <boost/test/data/test_case.hpp>
#include <fmt/format.h>

#include <numeric>

namespace bh::host::test {
namespace {

Network conformance_network(bool with_samples, bool training = true) {
  const Value argument = parse_yaml(fmt::format("with_samples: {}", with_samples), "test").items[0];
  return Model(read_yaml_file(shipped_file("conformance/every_layer.yaml")), {argument})
      .build({2, 3, 13, 11}, 7, training);
}

Network with_backward(Network forward, Loss loss = Loss::cross_entropy, AmpPolicy amp = {},
                      bool updated = true) {
  for (Node& node : forward.graph.nodes) {
    if (has_trait(node, Trait::draws_mask)) {
      node.attributes["seed"] = {1};
    }
  }
  return add_backward(apply_amp(add_loss(std::move(forward), loss), amp, updated), 0.5, true);
}

/// Compares each gradient with the loss's central difference along a random direction.
void check_gradients(Oracle& oracle, const Network& network, const std::string& name) {
  constexpr double step = 1e-6;
  constexpr double scale = 8;
  const Graph& graph = network.graph;
  const Shape& input = network.tensor(network.input).shape;
  Arrays start{{network.loss_scale, oracle.upload({}, {scale})},
               {network.input, oracle.random(input, BH_F64, 1, 1)}};
  if (network.labels >= 0) {
    start[network.labels] = oracle.upload({input.n}, {2, 0});
  }
  for (const Input& further : std::span(network.inputs).subspan(1)) {
    const Shape& shape = network.tensor(further.tensor).shape;
    Values values = random_values(2, shape.elements(), 1);
    for (double& value : values) {
      value = std::floor(std::abs(value) * static_cast<double>(further.vocabulary));
    }
    start[further.tensor] = oracle.upload(shape, values);
  }
  std::map<std::int32_t, std::int32_t> gradients{{network.input, network.input_gradient}};
  std::set<std::int32_t> kept{network.loss, network.input_gradient};
  for (const Variable& variable : network.variables) {
    const double bound = variable.is_weight_or_bias() ? 1 / std::sqrt(variable.fan_in) : 0.25;
    start[variable.tensor] =
        oracle.random(network.tensor(variable.tensor).shape, BH_F64, variable.tensor, bound,
                      variable.is_weight_or_bias() ? 0 : variable.initialiser.scale);
    if (variable.trainable()) {
      kept.insert(gradients[variable.tensor] = variable.gradient);
    }
  }
  const auto run = [&](Arrays values, bool backward) {
    Tensors nodes(std::ranges::count_if(
        graph.nodes, [=](const Node& node) { return backward || node.phase == BH_FORWARD; }));
    std::iota(nodes.begin(), nodes.end(), 0);
    Evaluator(oracle, graph, 0).evaluate(nodes, values, kept, {}, 0);
    return values;
  };
  const Arrays exact = run(start, true);
  for (const auto& [tensor, gradient] : gradients) {
    const Array direction = oracle.random(network.tensor(tensor).shape, BH_F64, ~tensor, 1);
    const auto loss_at = [&, moved = tensor](double distance) {
      Arrays values = start;
      values[moved] = oracle.upload(direction.shape, oracle.download(start[moved]));
      oracle.add(values[moved], direction, distance);
      return oracle.download(run(values, false).at(network.loss))[0];
    };
    const double expected = 0.5 * scale * (loss_at(step) - loss_at(-step)) / (2 * step);
    const Values found = oracle.download(exact.at(gradient));
    const double actual =
        std::inner_product(found.begin(), found.end(), oracle.download(direction).begin(), 0.0);
    // The difference loses about 1e-16 / step of the loss to rounding.
    BOOST_TEST(std::abs(actual - expected) < 1e-5 * std::abs(expected) + 1e-8,
               name << ", " << network.tensor(tensor).name << ": " << actual << " for "
                    << expected);
  }
}

} // namespace

BOOST_AUTO_TEST_SUITE(ops)

BOOST_AUTO_TEST_CASE(each_sample_has_the_gradients_of_finite_differences) {
  CpuOracle cpu;
  for (const OpDef& def : op_defs()) {
    BOOST_TEST((def.build == nullptr) == def.samples.empty(), def.name);
    for (const std::string& sample : def.samples) {
      // The gain takes the values to both sides of every kink.
      const std::string text =
          "{input: [3, 13, 11], inputs: {tokens: {type: tokens, shape: [13, 11], vocabulary: 9}, "
          "mask: {type: mask, shape: [11]}}, classes: 3, blocks: {sample: {layers: [" +
          sample +
          "]}}, layers: [conv: {name: x, out: 3, kernel: 1, bias: true}, add: {name: x3, from: [x, "
          "x, x]}, add: {from: [x3, x3]}, sample, linear: {out: 3}]}";
      const Network forward = Model(parse_yaml(text, "test")).build({2, 3, 13, 11}, 3, true);
      check_gradients(cpu.oracle, with_backward(forward), sample);
    }
  }
}

BOOST_AUTO_TEST_CASE(so_do_branches_casts_and_both_losses) {
  CpuOracle cpu;
  check_gradients(cpu.oracle, with_backward(conformance_network(false)), "O0");
  check_gradients(
      cpu.oracle,
      with_backward(conformance_network(false), Loss::cross_entropy, {1, BH_F16}, false), "O1");
  check_gradients(cpu.oracle, with_backward(network_with_shared_parameters(), Loss::sum), "sum");
}

BOOST_DATA_TEST_CASE(a_shared_parameter_gets_the_sum_of_its_gradients,
                     boost::unit_test::data::xrange(4) *
                         boost::unit_test::data::make({false, true}),
                     level, updated) {
  CpuOracle cpu;
  const Network network = with_backward(network_with_shared_parameters(), Loss::cross_entropy,
                                        {level, level == 0 ? BH_F32 : BH_F16}, updated);
  check_gradients(cpu.oracle, network, "shared");
  BOOST_TEST(std::ranges::count(network.graph.tensors, BH_GRADIENT, &Tensor::role) ==
             std::ranges::count_if(network.variables, &Variable::trainable));
}

BOOST_AUTO_TEST_CASE(the_conformance_model_has_each_node_with_its_declared_attributes) {
  const Network sequences = Model(read_yaml_file(shipped_file("conformance/sequences.yaml")))
                                .build({2, 1, 1, 11}, 0, true);
  std::map<std::string, std::set<std::string>> found;
  for (const Network& network :
       {with_backward(conformance_network(true), Loss::cross_entropy, {1, BH_F16}),
        with_backward(conformance_network(true), Loss::sum), conformance_network(true, false),
        add_backward(add_loss(conformance_network(true), Loss::cross_entropy, 0.1), 1),
        add_backward(add_loss(sequences, Loss::cross_entropy, 0.1), 1),
        add_backward(add_loss(sequences, Loss::mse), 1)}) {
    for (const Node& node : network.graph.nodes) {
      std::set<std::string>& names = found[node.op];
      for (const auto& attribute : node.attributes) {
        names.insert(attribute.first);
      }
    }
  }
  for (const OpDef& def : op_defs()) {
    for (const NodeType& type : def.nodes) {
      const auto entry = found.extract(type.op);
      BOOST_TEST(
          (entry && entry.mapped() == std::set(type.attributes.begin(), type.attributes.end())),
          type.op);
    }
  }
  BOOST_TEST(found.empty());
}

BOOST_AUTO_TEST_CASE(a_block_hides_a_layer_of_its_name) {
  const Model model(parse_yaml(
      "{input: [3, 4, 4], classes: 2, blocks: {add: {layers: [sigmoid]}}, layers: [add]}", "test"));
  BOOST_TEST(model.build({1, 3, 4, 4}, 2, true).graph.nodes.at(0).op == "sigmoid");
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
