#include "base/json.hpp"
#include "base/yaml.hpp"
#include "cli/commands.hpp"
#include "report/text.hpp"
#include "scenario/resolve.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

Json shape_json(const Shape& shape) { return {shape.c, shape.h, shape.w}; }

Json describe(Choice choice, const Arguments& arguments) {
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
  Json layers = Json::array();
  for (const Node& node : network.graph.nodes) {
    layers.push_back({{"name", node.layer},
                      {"op", node.op},
                      {"output", shape_json(network.graph.output(node, 0).shape)},
                      {"parameters", parameters[node.layer]},
                      {"macs", count_macs(network.graph, node) / input.n}});
  }
  return {{"name", choice.name.text},
          {"description", model.description()},
          {"notes", model.notes()},
          {"input", shape_json(model.default_input())},
          {"classes", model.default_classes()},
          {"parameters", count_parameters(network)},
          {"macs", count_macs(network.graph) / input.n},
          {"layers", layers}};
}

std::string grouped(const Json& number) {
  std::string digits = number.dump();
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) {
    digits.insert(at, ",");
  }
  return digits;
}

std::string as_text(const Json& model) {
  std::vector<Row> rows{{"layer", "op", "output", "parameters", "multiply-adds"},
                        {"input", "", brief(model["input"]), "", ""}};
  for (const Json& layer : model["layers"]) {
    const auto count = [&](const char* key) { return layer[key] == 0 ? "" : grouped(layer[key]); };
    rows.push_back(
        {layer["name"], layer["op"], brief(layer["output"]), count("parameters"), count("macs")});
  }
  rows.push_back({"total", "", "", grouped(model["parameters"]), grouped(model["macs"])});
  std::string text = printable(brief(model["name"]) + ": " + brief(model["description"])) + "\n\n" +
                     columns(rows, 2);
  for (const Json& note : model["notes"]) {
    text += '\n' + wrapped("Note: " + brief(note));
  }
  return text;
}

} // namespace

int describe_command(const Arguments& arguments) {
  arguments.expect(2, "describe MODEL [--json]", {"json"});
  const std::string& word = arguments.words[1];
  const Json model = describe(
      read_choice(word.starts_with('{')
                      ? parse_yaml_argument(word, "describe")
                      : Value{.kind = Value::Kind::scalar, .text = word, .location = {"describe"}}),
      arguments);
  fmt::print("{}", arguments.has("json") ? to_text(model, 2) + '\n' : as_text(model));
  return 0;
}

} // namespace bh::host
