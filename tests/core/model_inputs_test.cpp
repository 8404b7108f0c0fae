// Models with tokens, values, several inputs and outputs: their files, their data and their cells.
#include "base/shipped.hpp"
#include "base/yaml.hpp"
#include "data/synthetic.hpp"
#include "support/support.hpp"

namespace bh::host::test {
namespace {

Network as_written(const std::string& text) {
  const Model model(parse_yaml(text, "m.yaml"));
  Shape input = model.default_input();
  input.n = 2;
  return model.build(input, model.default_classes(), true);
}

Network sequence_network() {
  return as_written(read_text(shipped_file("conformance/sequences.yaml")));
}

std::string shapes_of(const Network& network, const Tensors& tensors) {
  std::string text;
  for (const std::int32_t tensor : tensors) {
    text += (text.empty() ? "" : " ") + to_string(network.tensor(tensor).shape);
  }
  return text;
}

std::span<const std::int32_t> whole_numbers(const DataColumn& column) {
  return {reinterpret_cast<const std::int32_t*>(column.bytes.data()), column.bytes.size() / 4};
}

/// Model files in a folder, and scenarios that name them.
struct ModelFolder : TempFolder {
  ModelFolder() {
    write("words.yaml", "{input: [6], input_type: tokens, vocabulary: 9, layers: [embedding: "
                        "{count: vocabulary, out: 4}, linear: {out: 9, flatten: false}]}");
    write("encoder.yaml", "{input: [3, 32, 32], layers: [conv: {out: 4, kernel: 3}]}");
    write("pixels.yaml", "{input: [3, 32, 32], classes: 10, layers: [conv: {out: 10, kernel: 1}]}");
    write("normed.yaml", "{input: [3, 1, 1], classes: 2, layers: [batch_norm, linear: {out: 2}]}");
    write("slip.yaml", "{input: [3, 8, 8], layers: [conv: {out: 4, kernal: 3}]}");
    write("broken.onnx", "no model");
  }

  Expansion cells(const std::string& settings) const {
    const Value file = parse_yaml("{backend: reference, batch: 3, " + settings + "}", path() / "s");
    return expand(read_scenario(file, {}, "none"), built_plugins());
  }
};

} // namespace

BOOST_AUTO_TEST_SUITE(model_inputs)

BOOST_AUTO_TEST_CASE(an_inputs_type_says_which_axes_its_sizes_are) {
  for (const auto& [declared, shape] : std::map<std::string, std::string>{
           {"[5], input_type: values, layers: [relu]", "2x5x1x1"},
           {"[5, 7], input_type: values, layers: [relu]", "2x5x1x7"},
           {"[7], input_type: tokens, vocabulary: 3, layers: [embedding: {count: 3, out: 2}]",
            "2x1x1x7"},
           {"[5, 7], input_type: tokens, vocabulary: 3, layers: [embedding: {count: 3, out: 2}]",
            "2x1x5x7"}}) {
    const Network network = as_written("{input: " + declared + "}");
    BOOST_TEST(shapes_of(network, {network.input}) == shape);
  }
}

BOOST_AUTO_TEST_CASE(cross_entropy_keeps_the_first_output_and_mse_covers_all) {
  const Network scored = add_loss(sequence_network());
  BOOST_TEST(scored.graph.nodes.back().op == "spatial_cross_entropy");
  BOOST_TEST(shapes_of(scored, fed_tensors(scored)) == "2x1x1x11 2x1x1x11 2x3x1x11 2x1x1x11");
  BOOST_TEST(count_parameters(sequence_network()) - count_parameters(scored) == 16 * 5 + 5);
  const Network fitted = add_backward(add_loss(sequence_network(), Loss::mse), 1);
  BOOST_TEST(shapes_of(fitted, fitted.targets) == "2x19x1x11 2x5x1x1");
  BOOST_TEST(std::ranges::count(fitted.variables, -1, &Variable::gradient) == 0);
}

BOOST_AUTO_TEST_CASE(at_o1_an_input_stays_fp32_unless_all_its_readers_cast_it) {
  const Network network = apply_amp(
      as_written("{input: [4], input_type: values, inputs: {z: {type: values, shape: [in]}}, "
                 "layers: [linear: {name: a, out: 4}, add: {from: [a, z]}]}"),
      {1, BH_F16});
  BOOST_TEST(network.tensor(network.input).dtype == BH_F16);
  BOOST_TEST(network.tensor(network.inputs.at(1).tensor).dtype == BH_F32);
}

BOOST_AUTO_TEST_CASE(slips_in_inputs_and_outputs_are_named) {
  for (const auto& [keys, message] : std::map<std::string, std::string>{
           {"input: [8]", "the model takes images"},
           {"input: [8], input_type: token", "Did you mean \"tokens\"?"},
           {"input: [8], input_type: tokens", "\"vocabulary\" is missing"},
           {"input: [8], input_type: tokens, vocabulary: 5", "Begin with an embedding"},
           {"input: [2, 3, 4], input_type: tokens, vocabulary: 5", "[width] or [height, width]"},
           {"input: [1, 2, 2], vocabulary: 5", "only an input of tokens"},
           {"input: [1, 2, 3, 4]", "one to three sizes"},
           {"input: [1, 2, 2], inputs: {m: {type: mask, shape: [in_w - 2]}}", "0 is outside"},
           {"input: [1, 2, 2], inputs: {m: {type: mask, size: [2]}}", "unknown key \"size\""},
           {"input: [1, 2, 2], inputs: {input: {type: mask, shape: [2]}}", "the first one's"},
           {"input: [1, 2, 2], outputs: [a, lats]", "Did you mean \"last\"?"},
           {"input: [1, 2, 2], outputs: [last, last]", "an output twice"},
           {"input: [1, 2, 2], outputs: [last, input]", "no layer's result"},
           {"input: [1, 2, 2], outputs: [a]", "nothing uses the result of last"}}) {
    const std::string text = "{" + keys + ", layers: [relu: {name: a}, tanh: {name: last}]}";
    BOOST_TEST(mentions(error_of([&] { as_written(text); }), message));
  }
}

BOOST_AUTO_TEST_CASE(synthetic_labels_are_the_next_tokens_and_masks_vary) {
  const Split split = make_synthetic(add_loss(sequence_network()), 19).test;
  const std::span tokens = whole_numbers(split.columns.at(0));
  const std::span masks = whole_numbers(split.columns.at(1));
  const std::span labels = whole_numbers(split.columns.at(3));
  std::set<std::int64_t> lengths;
  for (std::size_t at = 0; at < 1100; at += 11) {
    BOOST_TEST(std::ranges::equal(tokens.subspan(at + 1, 10), labels.subspan(at, 10)));
    BOOST_TEST(std::ranges::is_sorted(masks.subspan(at, 11), std::greater()));
    lengths.insert(std::ranges::count(masks.subspan(at, 11), 1));
  }
  BOOST_TEST(std::ranges::max(tokens) == 18);
  BOOST_TEST((lengths == std::set<std::int64_t>{3, 4, 5, 6, 7, 8, 9, 10, 11}));
}

BOOST_FIXTURE_TEST_CASE(the_models_shape_decides_an_unnamed_loss, ModelFolder) {
  const Settings words = cells("model: words.yaml, input: [4]").cells.at(0).settings;
  BOOST_TEST((words.loss == "cross_entropy" && words.classes == 9));
  const Expansion encoder = cells("model: encoder.yaml");
  BOOST_TEST((encoder.cells.at(0).settings.loss == "mse" && !encoder.cells[0].settings.classes));
  BOOST_TEST(mentions(encoder.notes.at(0), "so the loss is mse"));
  BOOST_TEST(cells("model: encoder.yaml, task: inference").notes.empty());
}

BOOST_FIXTURE_TEST_CASE(a_last_batch_of_one_does_not_stop_batch_norm, ModelFolder) {
  BOOST_TEST(cells("model: normed.yaml, epochs: 1, matrix: {batch: [49999]}").cells.size() == 1U);
}

BOOST_FIXTURE_TEST_CASE(what_does_not_fit_is_refused, ModelFolder) {
  const std::string cifar = ", data: {name: cifar10, fallback: synthetic}";
  for (const auto& [settings, message] : std::map<std::string, std::string>{
           {"model: words.yaml" + cifar, "cifar10 has images, but the model takes tokens"},
           {"model: pixels.yaml" + cifar, "needs a label for each pixel"},
           {"model: encoder.yaml" + cifar, "a channel for each of 10 classes"},
           {"model: encoder.yaml, loss: mse" + cifar, "mse needs targets"},
           {"model: pixels.yaml, augment: true", "augment crops and mirrors images"},
           {"model: words.yaml, input_grad: true", "tokens have no gradient"},
           {"model: encoder.yaml, epochs: 1, target_accuracy: 0.5", "mse has no accuracy"},
           {"model: pixels.yaml, test_views: 6", "test_views needs a model"},
           {"matrix: {model: [words.yaml, slip.yaml]}", "Did you mean \"kernel\"?"},
           {"matrix: {model: [words.yaml, resnet5]}", "Did you mean \"resnet50\"?"},
           {"matrix: {model: [words.yaml, absent.onnx]}", "absent.onnx"},
           {"matrix: {model: [words.yaml, broken.onnx]}, model.dept: 1", "has the option"},
           {"matrix: {model: [encoder.yaml, broken.onnx]}, input: [4]", "takes images"}}) {
    BOOST_TEST(mentions(error_of([&] { cells(settings); }), message));
  }
}

BOOST_FIXTURE_TEST_CASE(among_several_a_model_that_cannot_run_costs_only_its_cells, ModelFolder) {
  const std::vector<Cell> all =
      cells("matrix: {model: [broken.onnx, words.yaml, encoder.yaml]}, input: [4]").cells;
  BOOST_TEST(mentions(all.at(0).why_unavailable, "onnx"));
  BOOST_TEST(all.at(1).why_unavailable.empty());
  BOOST_TEST(mentions(all.at(2).why_unavailable, "takes images"));
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
