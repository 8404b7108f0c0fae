#include "base/shipped.hpp"
#include "base/yaml.hpp"
#include "support/support.hpp"

namespace bh::host::test {
namespace {

const std::string three_lines = "model: resnet18_cifar\nbackend: reference\nbatch: 4\n";
const std::string levels =
    three_lines + "cases: [{amp: O0}, {amp: O0, precision: tf32}, {amp: O1}, {amp: O2}]\n";

/// One setting of every cell, such as "/amp" or "/optimizer/lr".
std::string column(const Expansion& expansion, const std::string& pointer) {
  std::string text;
  for (const Cell& cell : expansion.cells) {
    Value found = stored_form(cell.settings);
    for (const std::filesystem::path& key : std::filesystem::path(pointer).relative_path()) {
      found = Value(entry_of(found, key));
    }
    text += (text.empty() ? "" : " ") + brief(found);
  }
  return text;
}

std::string scenario_refusal(const std::string& text, const Names& sets = {}) {
  return error_of([&] { expand_text(text, sets); });
}

} // namespace

BOOST_AUTO_TEST_SUITE(scenario)

BOOST_AUTO_TEST_CASE(three_lines_make_a_scenario) {
  const Expansion expansion = expand_text(three_lines);
  BOOST_TEST(expansion.cells.size() == 1U);
  BOOST_TEST(expansion.cells[0].id ==
             "model=resnet18_cifar,backend=reference,amp=O0,precision=fp32,batch=4");
  BOOST_TEST(column(expansion, "/input") == "3x32x32");
  BOOST_TEST(column(expansion, "/grad_reset") == "set_to_none");
}

BOOST_AUTO_TEST_CASE(cases_are_crossed_with_the_matrix_and_then_excluded) {
  const Expansion expansion =
      expand_text(levels + "matrix: {batch: [2, 8]}\nexclude: [{batch: 8, precision: half}]");
  BOOST_TEST(column(expansion, "/batch") == "2 2 2 2 8 8");
  BOOST_TEST(column(expansion, "/precision") == "fp32 tf32 fp16 fp16 fp32 tf32");
  BOOST_TEST(column(expansion, "/loss_scale") == "1 1 dynamic dynamic 1 1");
}

BOOST_AUTO_TEST_CASE(set_pins_an_axis_and_equal_cells_merge) {
  const Expansion expansion = expand_text(levels, {"amp=o1"});
  BOOST_TEST(column(expansion, "/amp") == "O1");
  BOOST_TEST(mentions(expansion.notes.at(0),
                      "Left out: amp O1 takes the precision fp16 or bf16, not tf32"));
  BOOST_TEST(expansion.cells[0].id == expand_text(levels).cells[2].id);
}

BOOST_AUTO_TEST_CASE(set_makes_an_axis_of_a_setting_or_an_option) {
  BOOST_TEST(column(expand_text(three_lines, {"matrix.batch=[2,3]"}), "/batch") == "2 3");
  const Expansion rates = expand_text(three_lines, {"matrix.optimizer.lr=[1e-1, 0.5]"});
  BOOST_TEST(column(rates, "/optimizer") == "sgd:lr=0.1 sgd:lr=0.5");
  BOOST_TEST(mentions(rates.cells[1].id, "optimizer=sgd:lr=0.5"));
}

BOOST_AUTO_TEST_CASE(a_dotted_option_goes_to_those_that_declare_it) {
  const std::string models = "backend: reference\nbatch: 4\nmatrix: {model: [resnet18_cifar, \"" +
                             shipped_file("conformance/every_layer.yaml").string() + "\"]}";
  BOOST_TEST(column(expand_text(models, {"model.width=8"}), "/model") ==
             "resnet18_cifar:width=8 every_layer");
  BOOST_TEST(
      scenario_refusal(models, {"model.widht=8"}) ==
      "--set model.widht=8: no model here has the option \"widht\". Did you mean \"width\"?");
}

BOOST_AUTO_TEST_CASE(without_gpu_replaces_its_keys_and_set_outranks_it) {
  const std::string text =
      three_lines + "matrix: {batch: [32, 64]}\nwithout_gpu: {batch: 2, seed: 5}";
  BOOST_TEST(column(expand_text(text), "/batch") == "32 64");
  BOOST_TEST(column(expand_text(text, {}, "no driver"), "/batch") == "2");
  BOOST_TEST(column(expand_text(text, {"batch=3"}, "no driver"), "/batch") == "3");
  BOOST_TEST(mentions(read_scenario(parse_yaml(text, "f"), {}, "no driver").notes.at(0),
                      "(no driver), so without_gpu replaces: batch, seed"));
  BOOST_TEST(mentions(scenario_refusal(three_lines + "without_gpu: {bach: 2}"),
                      "test.yaml:4:15: unknown setting"));
}

BOOST_AUTO_TEST_CASE(a_half_precision_alone_means_o3) {
  BOOST_TEST(column(expand_text(three_lines + "matrix: {precision: [FP32, tf32, half, bf16]}"),
                    "/amp") == "O0 O0 O3 O3");
}

BOOST_AUTO_TEST_CASE(the_baseline_is_picked_by_its_settings) {
  const Expansion expansion =
      expand_text(levels + "baseline: {precision: tf32, backend: reference}");
  BOOST_TEST(std::ranges::count(expansion.cells, true, &Cell::preferred_baseline) == 1);
  BOOST_TEST(expansion.cells[1].preferred_baseline);
}

BOOST_AUTO_TEST_CASE(settings_read_back_as_they_were_written) {
  const std::string written = write_json(
      stored_form(expand_text(levels, {"optimizer={name: sgd, momentum: 0.9, label: '7'}",
                                       "measure.steps=3", "seed=9007199254740991"})
                      .cells[2]
                      .settings));
  BOOST_TEST(write_json(stored_form(read_settings(parse_yaml(written, "f")))) == written);
}

BOOST_AUTO_TEST_CASE(mistakes_say_where_what_and_what_to_do) {
  BOOST_TEST(scenario_refusal(three_lines + "amp: 01") ==
             "test.yaml:4:6: amp: \"01\" is not an opt level. Did you mean \"O1\" (the letter O)?");
  for (const auto& [line, message] : std::map<std::string, std::string>{
           {"epoch: 3", "test.yaml:4:1: unknown setting \"epoch\". Did you mean \"epochs\"?"},
           {"version: 2", "reads version 1"},
           {"amp: [O0, O1]", "make an axis"},
           {"amp: O1\nprecision: tf32", "test.yaml:5:12: precision: amp O1 takes"},
           {"cases: [{amp: O0, precision: bf16}, {amp: O1}]", "amp O0 takes"},
           {"optimizer: {name: sgd, momentun: 1}",
            "sgd has no option \"momentun\". Did you mean \"momentum\"?"},
           {"optimizer: {name: sgd, lr: -1}", "lr: -1 is too small"},
           {"grad_reset: zeros", "there is no grad_reset \"zeros\". Did you mean \"zero\"?"},
           {"loss_scale: 0", "too small"},
           {"matrix: {seed: []}", "an axis needs a value"},
           {"exclude: [{batch: 4}]", "leaves no cell"},
           {"name: ../up", "becomes a folder"},
           {"data: {name: cifar10, path: nowhere, fallback: synthetic}",
            "CIFAR-10 was not found in"},
           {"data: {name: cifar10, fallback: synthetic}\nclasses: 5", "10 classes"},
           {"input: [3, 4, 4]\nmatrix: {batch: [1]}", "one value per channel"},
           {"matrix: {optimizer: [{name: sgd, label: a}, {name: sgd, lr: 1, label: a}]}",
            "Give each a label"}}) {
    BOOST_TEST(mentions(scenario_refusal(three_lines + line), message));
  }
  BOOST_TEST(mentions(scenario_refusal("model: resnet18_cifar"), "\"backend\" is missing"));
  BOOST_TEST(scenario_refusal(three_lines, {"batch"}) == "--set batch: expected KEY=VALUE.");
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
