#include "base/yaml.hpp"
#include "cli/commands.hpp"
#include "report/text.hpp"
#include "scenario/resolve.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

using Dimensions = std::array<std::int64_t, 3>;

Dimensions dimensions_of(const Shape& shape) { return {shape.c, shape.h, shape.w}; }

struct LayerSummary {
  std::string name, op;
  Dimensions output;
  std::int64_t parameters, macs;
  BH_FIELDS(name, op, output, parameters, macs)
};

struct ModelSummary {
  std::string name, description;
  Names notes;
  Dimensions input;
  std::int64_t classes, parameters, macs;
  std::vector<LayerSummary> layers;
  BH_FIELDS(name, description, notes, input, classes, parameters, macs, layers)
};

ModelSummary describe(Choice choice, const Arguments& arguments) {
  std::optional<Catalog> catalog;
  locate_model(choice, [&]() -> const Catalog& {
    return catalog.emplace(Catalog::discover(arguments.plugin_dirs));
  });
  const Model model = load_model(choice);
  // As in training, so that dropout shows. Batch norm then needs more than one value per channel.
  Shape input = model.default_input();
  input.n = 2;
  const Network network = model.build(input, model.default_classes(), true);
  std::map<std::string, std::int64_t> parameters;
  for (const Variable& variable : network.variables) {
    parameters[variable.layer] +=
        variable.trainable() ? network.tensor(variable.tensor).shape.elements() : 0;
  }
  std::vector<LayerSummary> layers;
  for (const Node& node : network.graph.nodes) {
    layers.push_back({node.layer, node.op, dimensions_of(network.graph.output(node, 0).shape),
                      parameters[node.layer], count_macs(network.graph, node) / input.n});
  }
  return {choice.name.text,
          model.description(),
          model.notes(),
          dimensions_of(input),
          model.default_classes(),
          count_parameters(network),
          count_macs(network.graph) / input.n,
          layers};
}

std::string grouped(std::int64_t number) {
  std::string digits = std::to_string(number);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) {
    digits.insert(at, ",");
  }
  return digits;
}

std::string as_text(const ModelSummary& model) {
  const auto shape = [](const Dimensions& sizes) { return brief(to_value(sizes)); };
  const auto count = [](std::int64_t number) { return number == 0 ? "" : grouped(number); };
  std::vector<Row> rows{{"layer", "op", "output", "parameters", "multiply-adds"},
                        {"input", "", shape(model.input), "", ""}};
  for (const LayerSummary& layer : model.layers) {
    rows.push_back(
        {layer.name, layer.op, shape(layer.output), count(layer.parameters), count(layer.macs)});
  }
  rows.push_back({"total", "", "", grouped(model.parameters), grouped(model.macs)});
  std::string text = printable(model.name + ": " + model.description) + "\n\n" + columns(rows, 2);
  for (const std::string& note : model.notes) {
    text += '\n' + wrapped("Note: " + note);
  }
  return text;
}

} // namespace

int describe_command(const Arguments& arguments) {
  arguments.expect(2, "describe MODEL [--json]", {"json"});
  const Value word = arguments.word(1);
  const ModelSummary model = describe(
      read_choice(word.text.starts_with('{') ? parse_yaml_argument(word.text, "describe") : word),
      arguments);
  fmt::print("{}", arguments.has("json") ? write_json(model, 2) + '\n' : as_text(model));
  return 0;
}

} // namespace bh::host
