#include "scenario/op_cells.hpp"

#include "graph/op_graph.hpp"
#include "scenario/op_model.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

/// Seconds. Launches are short, so their time settles sooner than a step's.
constexpr double op_max_time = 1;

/// The first of the settings that means something only in a model's step, or null.
const char* whole_step_setting(const Settings& settings) {
  return settings.epochs > 0                 ? "epochs"
         : settings.has_collective()         ? "ranks or a collective"
         : settings.accumulate_steps > 1     ? "accumulate_steps"
         : settings.data.name != "synthetic" ? "data set"
         : settings.weights.is_given()       ? "weights"
         : settings.freeze.is_given()        ? "freeze"
         : !settings.param_groups.empty()    ? "param_groups"
         : settings.conv_layers              ? "conv_layers"
                                             : nullptr;
}

void check_op_options(const Choice& op, bool has_model) {
  const Names known = op_options(op);
  if (!op.path.empty()) {
    op.name.fail("an op has no path. The file of a kernel belongs to the backend.");
  }
  for (const Value& option : op.options) {
    if (std::ranges::count(known, option.key) == 0) {
      option.key_location.fail(fmt::format("{} has no argument \"{}\".{}", op.name.text, option.key,
                                           suggestion(option.key, known)));
    }
    if (has_model && option.key != "layer") {
      option.fail("the model gives the op its arguments. Leave out either this or the model.");
    }
  }
}

/// Resolving does not build an op without a model, so this is also where its arguments are checked.
Graph forward_graph(const Settings& settings) {
  const Model model = load_model(settings);
  Shape input = sample_shape(model.input_type(), settings.input.value(), settings.op.name.location);
  input.n = settings.batch;
  Network network = model.build(input, settings.classes.value_or(0), settings.task != "inference");
  const bool one_output = settings.has_backward() && settings.loss == "cross_entropy";
  return (one_output ? keep_first_output(std::move(network)) : std::move(network)).graph;
}

/// Those that `op` asks for.
std::vector<OpShape> shapes_in(const Graph& graph, const Choice& op) {
  std::vector<OpShape> shapes = distinct_shapes(graph, op.name.text);
  const Value* layer = op.option("layer");
  if (layer == nullptr) {
    return shapes;
  }
  Names known;
  for (const OpShape& shape : shapes) {
    if (std::ranges::count(shape.layers, layer->as_text()) != 0) {
      return {{shape.text, {layer->text}}};
    }
    known.insert(known.end(), shape.layers.begin(), shape.layers.end());
  }
  layer->fail(fmt::format("the model has no {} named \"{}\".{}", op.name.text, layer->text,
                          suggestion(layer->text, known)));
}

std::string missing_op_text(const Graph& graph, const Settings& settings) {
  std::set<std::string> ops;
  for (const Node& node : graph.nodes) {
    if (def_of(node).build != nullptr) {
      ops.insert(def_of(node).name);
    }
  }
  return fmt::format("{} has no {}, only {}", settings.model.label, settings.op.name.text,
                     fmt::join(ops, ", "));
}

/// `cell` without all that a step has beside the op.
Cell op_alone(Cell cell, const Value& given) {
  Settings& settings = cell.settings;
  settings.task = settings.has_backward() ? "forward_backward" : settings.task;
  if (settings.op.label.empty()) { // Its model could not be read.
    settings.op.label = settings.op.name.text;
  }
  settings.loss_scale = 1;
  settings.accumulate_steps = 1;
  settings.ranks = 1;
  settings.collective = {};
  settings.epochs = 0;
  settings.data = {};
  settings.augment = Augment();
  settings.test_views = 1;
  settings.weights = {};
  settings.save_weights = false;
  settings.conv_layers = false;
  if (!entry_of(entry_of(given, "measure"), "max_time").is_scalar()) {
    settings.measure.max_time = op_max_time;
  }
  cell.plugins.erase("collective");
  cell.checksums.erase("data");
  cell.data_path.clear();
  cell.prepared_data.clear();
  if (cell.framework) {
    cell.why_unavailable = "a framework owns its whole step, so it cannot run one op alone";
  }
  return cell;
}

/// The cell of `settings`, after that of its backend's `rest` by itself, if there is one.
std::vector<Cell> with_rest_alone(const Settings& settings, Resolver& resolver) {
  std::vector<Cell> cells{resolver.resolve(settings)};
  if (cells[0].plugins.contains("rest")) {
    Settings rest = settings;
    rest.backend = {*cells[0].settings.backend.option("rest")};
    rest.backend.name.key = "backend";
    cells.insert(cells.begin(), resolver.resolve(std::move(rest)));
  }
  return cells;
}

Choice op_of_shape(Choice op, const OpShape& shape) {
  op.label = fmt::format("{} {}", op.label.empty() ? op.name.text : op.label, shape.text);
  op.options = {to_value(shape.layers[0], "layer")};
  return op;
}

} // namespace

OpCells op_cells(const Settings& settings, const Value& given, Resolver& resolver) {
  const bool has_model = settings.model.is_given();
  check_op_options(settings.op, has_model);
  if (const char* setting = whole_step_setting(settings); setting != nullptr && !has_model) {
    return {.fault = fmt::format("an op without a model takes no {}", setting)};
  }
  if (settings.batch_is_max) {
    return {.fault = "an op is timed at a batch that you give, not at \"max\""};
  }
  Settings spelled = settings;
  spelled.op.name.text = lower_case(settings.op.name.text);
  std::vector<Cell> steps = with_rest_alone(spelled, resolver);
  const bool has_shapes = has_model && steps[0].model_fault.empty();
  const Graph graph = has_shapes || !has_model ? forward_graph(steps[0].settings) : Graph();
  OpCells made;
  if (!has_shapes) {
    for (const Cell& step : steps) {
      made.cells.push_back(op_alone(step, given));
    }
    return made;
  }
  for (const OpShape& shape : shapes_in(graph, spelled.op)) {
    for (const Cell& step : steps) {
      made.cells.emplace_back(op_alone(step, given)).settings.op = op_of_shape(spelled.op, shape);
    }
  }
  if (made.cells.empty()) {
    return {.fault = missing_op_text(graph, steps[0].settings)};
  }
  if (steps.size() > 1) {
    for (Cell& step : steps) {
      step.settings.op = {};
      step.settings.cache = Settings().cache;
      made.cells.push_back(std::move(step));
    }
  }
  return made;
}

} // namespace bh::host
