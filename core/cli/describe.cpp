#include "base/yaml.hpp"
#include "cli/commands.hpp"
#include "report/text.hpp"
#include "scenario/cells.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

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

struct InputSummary {
  std::string name, type;
  Dimensions shape;
  std::int64_t vocabulary;
  BH_FIELDS(name, type, shape, omit_empty(vocabulary))
};

struct ModelSummary {
  std::string name, description;
  Names notes;
  Dimensions input;
  std::int64_t classes, parameters, macs;
  std::vector<InputSummary> inputs;
  Names outputs;
  std::vector<LayerSummary> layers;
  BH_FIELDS(name, description, notes, input, omit_empty(classes), parameters, macs, inputs, outputs,
            layers)
};

/// Without settings, it is the model as its file has it. That needs no plugin unless it is
/// imported.
Settings settings_to_describe(const Arguments& arguments) {
  std::optional<Catalog> catalog;
  const auto plugins = [&]() -> Catalog& {
    return catalog.emplace(Catalog::discover(arguments.plugin_dirs));
  };
  // As in training, so that dropout shows. Batch norm then needs more than one value per channel.
  Value scenario = parse_yaml_argument("{task: forward, backend: reference, batch: 2}", "describe");
  Value model = arguments.model(1);
  model.key = "model";
  scenario.set(model);
  if (arguments.sets.empty()) {
    Settings settings = read_settings(scenario);
    locate_model(settings.model, plugins);
    return settings;
  }
  const auto cells = expand(read_scenario(scenario, arguments.sets, "none"), plugins()).cells;
  if (cells.size() > 1 || cells[0].settings.batch_is_max) {
    throw InputError("describe takes one value for each setting, and a number for the batch.");
  }
  return cells[0].settings;
}

ModelSummary describe(const Settings& settings) {
  const Model model = load_model(settings);
  Shape input = settings.input ? sample_shape(model.input_type(), *settings.input, {})
                               : model.default_input();
  input.n = settings.batch;
  const std::int64_t classes = settings.classes.value_or(model.default_classes());
  const Network network = model.build(input, classes, settings.task != "inference");
  std::map<std::string, std::int64_t> parameters;
  for (const Variable& variable : network.variables) {
    parameters[variable.layer] +=
        variable.trainable() ? network.tensor(variable.tensor).shape.elements() : 0;
  }
  const auto layers = to_vector(network.graph.nodes, [&](const Node& node) -> LayerSummary {
    return {node.layer, node.op, dimensions_of(network.graph.output(node, 0).shape),
            std::exchange(parameters[node.layer], 0), count_macs(network.graph, node) / input.n};
  });
  const auto inputs = to_vector(network.inputs, [&](const Input& one) -> InputSummary {
    return {one.name, name_of(one.type), dimensions_of(network.tensor(one.tensor).shape),
            one.type == Input::Type::tokens ? one.vocabulary : 0};
  });
  const Names outputs =
      to_vector(network.outputs, [&](std::int32_t tensor) { return network.tensor(tensor).name; });
  return {settings.model.name.text,
          model.description(),
          model.notes(),
          dimensions_of(input),
          classes,
          count_parameters(network),
          count_macs(network.graph) / input.n,
          inputs,
          outputs,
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
  std::vector<Row> rows{{"layer", "op", "output", "parameters", "multiply-adds"}};
  for (const InputSummary& input : model.inputs) {
    rows.push_back(
        {input.name, input.type == "image" ? "" : input.type, shape(input.shape), "", ""});
  }
  for (const LayerSummary& layer : model.layers) {
    rows.push_back(
        {layer.name, layer.op, shape(layer.output), count(layer.parameters), count(layer.macs)});
  }
  rows.push_back({"total", "", "", grouped(model.parameters), grouped(model.macs)});
  std::string text = printable(model.name + ": " + model.description) + "\n\n" + columns(rows, 2);
  if (model.outputs.size() > 1) {
    text += '\n' + wrapped(printable(fmt::format("Outputs: {}", fmt::join(model.outputs, ", "))));
  }
  for (const std::string& note : model.notes) {
    text += '\n' + wrapped("Note: " + note);
  }
  return text;
}

} // namespace

int describe_command(const Arguments& arguments) {
  const Settings settings = settings_to_describe(arguments);
  ModelSummary model = describe(settings);
  if (arguments.has("batch")) {
    model.notes.push_back(
        fmt::format("the counts are for one sample. A batch of {} takes {} multiply-adds.",
                    settings.batch, grouped(settings.batch * model.macs)));
  }
  fmt::print("{}", arguments.has("json") ? write_json(model, 2) + '\n' : as_text(model));
  return 0;
}

} // namespace bh::host
