// The shipped models and scenarios. tests/data/make_torchvision_values.py makes the values.
#include "base/json.hpp"
#include "base/shipped.hpp"
#include "base/yaml.hpp"
#include "step/initial_values.hpp"
#include "step/isolated_run.hpp"
#include "support/errors.hpp"
#include "support/rig.hpp"

#include <boost/test/data/test_case.hpp>

#include <numeric>

namespace bh::host::test {
namespace {

Model shipped(const std::string& choice) {
  return load_model(read_choice(parse_yaml_argument(choice, "test")));
}

constexpr std::int64_t scripted_classes = 10;

auto scripted_models() {
  return boost::unit_test::data::make({"resnet50", "vgg16", "densenet121", "mobilenet_v2",
                                       "efficientnet_b0", "resnext50_32x4d", "convnext_tiny",
                                       "vit_b_16", "unet", "gpt2"});
}

Json pytorch_results(const std::string& name) {
  return Json::parse(read_text(data_file("torchvision_values.json")))[name];
}

/// The model and the input, at the size at which the script ran them.
Workload scripted_workload(const Json& results) {
  const std::vector<std::int64_t> sample = results["input"];
  return {shipped(results["model"].dump()),
          {2, sample[0], sample[1], sample[2]},
          scripted_classes,
          {0, BH_F64}};
}

/// Sums the values by their index modulo `size`.
Values folded(const Values& values, std::size_t size) {
  Values sums(size);
  for (std::size_t i = 0; i < values.size(); ++i) {
    sums[i % size] += values[i];
  }
  return sums;
}

/// Those that the script draws, by the parameter's place among the parameters.
TensorValues scripted_values(const Network& network) {
  const Tensor& input = network.tensor(network.input);
  TensorValues given{{network.loss_scale, {1}},
                     {network.input, random_values(10'000, input.shape.elements(), 1)}};
  if (input.dtype == BH_I32) {
    for (double& token : given[network.input]) {
      token = std::floor((token + 1) / 2 * scripted_classes);
    }
  }
  for (std::int64_t i = 0; i < network.tensor(network.labels).shape.elements(); ++i) {
    const std::int64_t label = (3 + 4 * i + i / 7) % scripted_classes;
    given[network.labels].push_back(static_cast<double>(label));
  }
  std::uint64_t index = 0;
  for (const Variable& variable : network.variables) {
    const double bound = variable.purpose == Purpose::weight
                             ? std::sqrt(6.0 / static_cast<double>(variable.fan_in))
                             : 0.25;
    Values& values = given[variable.tensor] =
        random_values(index, network.tensor(variable.tensor).shape.elements(), bound);
    if (variable.purpose == Purpose::gamma) {
      std::ranges::for_each(values, [](double& value) { value += 1; });
    }
    index += variable.trainable() ? 1 : 0;
  }
  return given;
}

struct Counts {
  const char* model;
  std::int64_t convolutions;
  std::int64_t parameters;
  std::int64_t macs;
};

} // namespace

BOOST_AUTO_TEST_SUITE(zoo)

// Counted in PyTorch, by instantiating each original. A linear layer on each pixel or token is a
// convolution, and causal attention counts half.
BOOST_AUTO_TEST_CASE(every_model_has_its_originals_counts) {
  for (const Counts& expected : std::vector<Counts>{
           {"resnet18_cifar", 20, 11'173'962, 555'422'720},
           {"resnet18", 20, 11'689'512, 1'814'073'344},
           {"resnet34", 36, 21'797'672, 3'663'761'408},
           {"resnet50", 53, 25'557'032, 4'089'184'256},
           {"resnet101", 104, 44'549'160, 7'801'405'440},
           {"resnet152", 155, 60'192'808, 11'513'626'624},
           {"vgg16", 13, 138'357'544, 15'470'264'320},
           {"densenet121", 120, 7'978'856, 2'834'161'664},
           {"mobilenet_v2", 52, 3'504'872, 300'774'272},
           {"efficientnet_b0", 81, 5'288'548, 385'814'752},
           {"resnext50_32x4d", 53, 25'028'904, 4'230'479'872},
           {"convnext_tiny", 58, 28'589'128, 4'455'531'264},
           {"vit_b_16", 49, 86'567'656, 17'563'828'224},
           {"unet", 19, 31'038'933, 48'251'273'216},
           {"gpt2", 49, 124'475'904, 136'197'439'488},
           {"conv_stack", 10, 5'840, 1'509'949'440},
           {"{name: resnet_plain, depth: 18}", 20, 11'694'312, 1'814'073'344},
           {"{name: resnet_plain, depth: 34}", 36, 21'806'184, 3'663'761'408},
           {"{name: resnet_plain, depth: 50}", 36, 21'806'184, 3'663'761'408},
           {"{name: resnet_plain, depth: 101}", 70, 41'886'312, 7'594'348'544},
           {"{name: resnet_plain, depth: 152}", 104, 58'424'424, 11'524'935'680},
           {"{name: resnet_bottleneck, depth: 18}", 28, 1'402'792, 242'159'616},
           {"{name: resnet_bottleneck, depth: 34}", 52, 2'007'368, 351'342'592},
           {"{name: resnet_bottleneck, depth: 50}", 52, 2'007'368, 351'342'592},
           {"{name: resnet_bottleneck, depth: 101}", 103, 3'210'696, 583'356'416},
           {"{name: resnet_bottleneck, depth: 152}", 154, 4'202'824, 815'370'240},
           {"{name: resnet_large, depth: 50}", 53, 25'583'592, 1'110'573'056},
           {"{name: resnet_large, depth: 101}", 104, 44'601'832, 2'038'628'352},
           {"{name: resnet_large, depth: 152}", 155, 60'268'520, 2'966'683'648},
       }) {
    const Model model = shipped(expected.model);
    const Network network = model.build(model.default_input(), model.default_classes(), false);
    BOOST_TEST_CONTEXT(expected.model) {
      BOOST_TEST(std::ranges::count(network.graph.nodes, "conv", &Node::op) ==
                 expected.convolutions);
      BOOST_TEST(count_parameters(network) == expected.parameters);
      BOOST_TEST(count_macs(network.graph) == expected.macs);
    }
  }
}

BOOST_AUTO_TEST_CASE(every_scenario_has_its_cells_with_and_without_a_gpu) {
  std::string counts;
  for (const std::string& name : shipped_names("scenario")) {
    const std::string text = read_text(find_yaml("scenario", parse_yaml_argument(name, "test")));
    counts += name + " " + std::to_string(expand_text(text).cells.size()) + "/" +
              std::to_string(expand_text(text, {}, "none").cells.size()) + " ";
  }
  BOOST_TEST(counts ==
             "amp_cifar 8/3 amp_modern 24/8 backends 24/1 cifar_speedrun 4/2 conv_layers 2/1 "
             "cpu_backends 4/4 filter_width 8/4 fp16_models 30/9 grad_reset 12/3 optimizers 6/3 "
             "resnet_profile 42/14 single_ops 32/12 vs_pytorch 16/2 vs_pytorch_modern 24/4 ");
}

BOOST_AUTO_TEST_CASE(a_depth_that_does_not_exist_is_refused) {
  BOOST_TEST(mentions(error_of([] { shipped("{name: resnet_large, depth: 51}"); }),
                      "depth: 51 is not one of 18, 34, 50, 101, 152"));
}

BOOST_DATA_TEST_CASE(outputs_and_gradients_equal_pytorchs, scripted_models(), name) {
  const Json expected = pytorch_results(name);
  Network network = scripted_workload(expected).network(2);
  network.graph.tensors[network.output].role = BH_OUTPUT;
  std::map<std::string, double> seeds; // Counted by layer.
  for (Node& node : network.graph.nodes) {
    if (node.op == "dropout") {
      node.attributes["seed"] = {seeds.emplace(node.layer, seeds.size()).first->second};
    }
  }
  const OpenCell reference(small_cell("reference"));
  IsolatedRun run(reference.backend, network.graph, 0);
  run.run(scripted_values(network), BH_OVERWRITE);
  const Values logits = expected["logits"];
  BOOST_TEST(relative_error(folded(run.read(network.output), logits.size()), logits) < 1e-10);

  std::erase_if(network.variables, [](const Variable& variable) { return !variable.trainable(); });
  const Values norms = expected["norms"];
  BOOST_REQUIRE(network.variables.size() == norms.size());
  // A shift that a later batch norm removes has a gradient of zero, and so only rounding errors.
  const double zero = 1e-13 * std::ranges::max(norms);
  for (std::size_t i = 0; i < network.variables.size(); ++i) {
    const Values gradient = run.read(network.variables[i].gradient);
    const Values probe = random_values(20'000 + i, std::ssize(gradient), 1);
    const double allowed = norms[i] < zero ? zero : 1e-8 * norms[i];
    const double product = std::inner_product(gradient.begin(), gradient.end(), probe.begin(), 0.0);
    BOOST_TEST_CONTEXT(network.tensor(network.variables[i].tensor).name) {
      BOOST_TEST(std::abs(root_mean_square(gradient) * std::sqrt(gradient.size()) - norms[i]) <
                 allowed);
      BOOST_TEST(std::abs(product - expected["products"][i].get<double>()) < allowed);
    }
  }
}

BOOST_DATA_TEST_CASE(initial_values_have_pytorchs_spread, scripted_models(), name) {
  const Json expected = pytorch_results(name);
  Network network = scripted_workload(expected).forward(2);
  std::erase_if(network.variables, [](const Variable& variable) { return !variable.trainable(); });
  for (std::size_t i = 0; i < network.variables.size(); ++i) {
    const Values values = default_values(network, 0)(
        i, 0, network.tensor(network.variables[i].tensor).shape.elements());
    const double rms = expected["initial_rms"].at(i);
    // Four standard errors of the difference between two samples, and the stored value's rounding.
    const double allowed = rms * (4 / std::sqrt(values.size()) + 1e-3);
    BOOST_TEST(std::abs(root_mean_square(values) - rms) <= allowed,
               network.tensor(network.variables[i].tensor).name);
  }
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
