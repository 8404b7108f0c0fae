#include "scenario/resolve.hpp"

#include "base/shipped.hpp"
#include "graph/model_file.hpp"
#include "scenario/import_request.hpp"
#include "scenario/model_weights.hpp"
#include "scenario/module_choice.hpp"
#include "scenario/op_model.hpp"
#include "scenario/param_groups.hpp"
#include "scenario/partial_backend.hpp"
#include "scenario/timing_rate.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

/// The name, plus the options given.
void give_label(Choice& choice, std::string name) {
  std::ranges::sort(choice.options, {}, &Value::key);
  for (const Value& option : choice.options) {
    name += fmt::format(":{}={}", option.key, brief(option));
  }
  if (choice.label.empty()) {
    choice.label = name;
  }
}

/// Checks an option's value, and rewrites it in the canonical form that plugins receive.
void normalise(Value& value, const OptionSpec& spec) {
  if (spec.type == BH_OPTION_BOOL) {
    value.text = value.as_bool() ? "true" : "false";
  } else if (spec.type == BH_OPTION_INT) {
    const auto bound = [](double x) {
      return static_cast<std::int64_t>(std::clamp(x, -9e15, 9e15));
    };
    value.text = std::to_string(value.as_integer(bound(spec.minimum), bound(spec.maximum)));
  } else if (spec.type == BH_OPTION_REAL) {
    value.text = fmt::format("{}", value.as_real(spec.minimum, spec.maximum));
  } else {
    value.text = spec.choices.empty() ? value.as_text() : value.as_choice(spec.choices);
  }
  value.quoted = spec.type >= BH_OPTION_TEXT;
}

/// Every backend takes "rest" in its own map. One that declares it gives it a default, and also
/// gets it from a dotted key.
std::vector<OptionSpec> options_of(const PluginEntry& plugin) {
  std::vector<OptionSpec> specs = plugin.options;
  if (plugin.kind == "backend" && !plugin.framework && !plugin.default_options().contains("rest")) {
    specs.push_back({"rest", BH_OPTION_TEXT, ""});
  }
  return specs;
}

/// A framework's "device" option, where it has one that is not "auto".
std::string device_asked_for(const Choice& choice) {
  const Value* given = choice.option("device");
  const std::string device = given != nullptr ? given->as_choice({"auto", "cpu", "cuda"}) : "auto";
  return device == "auto" ? "" : device;
}

void resolve_options(Choice& choice, const PluginEntry& plugin) {
  const std::vector<OptionSpec> specs = options_of(plugin);
  const Names known = to_vector(specs, &OptionSpec::name);
  for (Value& option : choice.options) {
    if (const OptionSpec* spec = find_by(specs, option.key, &OptionSpec::name)) {
      normalise(option, *spec);
    } else if (plugin.loaded) {
      option.key_location.fail(fmt::format("{} has no option \"{}\".{}", plugin.name, option.key,
                                           suggestion(option.key, known)));
    }
  }
  give_label(choice, plugin.name);
  for (const OptionSpec& spec : plugin.options) {
    if (choice.option(spec.name) == nullptr) {
      choice.options.push_back({.kind = Value::Kind::scalar,
                                .text = spec.fallback,
                                .key = spec.name,
                                .location = {plugin.file}});
      normalise(choice.options.back(), spec);
    }
  }
  std::ranges::sort(choice.options, {}, &Value::key);
}

/// All that fit_model reads.
std::string fit_key(const Model& model, const Cell& cell) {
  const Settings& s = cell.settings;
  return fmt::format("{}", std::tuple(s.model.name.text, s.model.path.string(), model.parameters(),
                                      s.model.importer.empty() ? "" : write_json(import_request(s)),
                                      *s.input, s.classes.value_or(0), s.batch, s.task, s.loss,
                                      s.names_loss, s.input_grad, brief(stored_augment(s.augment)),
                                      s.test_views, write_json(stored_data(s.data)), cell.data_path,
                                      s.ranks, s.epochs > 0, s.target_accuracy.has_value(),
                                      recipe_fit_key(s)));
}

/// Throws InputError for a mistake in the file itself, which no setting causes.
void check_as_written(const Model& model) {
  Shape input = model.default_input();
  input.n = 2;
  model.build(input, model.default_classes(), true);
}

Model load_imported(const Choice& choice, const ImportRequest& request) {
  std::vector<Value> arguments = request.module ? std::vector<Value>() : choice.options;
  std::erase_if(arguments, [](const Value& option) { return option.key == shapes_option; });
  return {import_model(request), arguments};
}

} // namespace

void locate_model(Choice& choice, const std::function<const Catalog&()>& catalog) {
  if (is_module(choice)) {
    locate_module(choice, catalog());
    return;
  }
  if (choice.path.empty() && std::ranges::count(shipped_names("model"), choice.name.text) == 0) {
    choice.path = find_yaml("model", choice.name);
    choice.name.text.clear();
  }
  if (choice.name.text.empty()) {
    choice.name.text = choice.path.stem();
  }
  choice.name.kind = Value::Kind::scalar;
  const std::string extension = lower_case(choice.path.extension());
  if (extension.size() < 2 || extension == ".yaml" || extension == ".yml") {
    return;
  }
  if (const PluginEntry* importer = catalog().find("importer", extension.substr(1))) {
    if (!importer->unavailable.empty()) {
      choice.name.fail(
          fmt::format("the {} plugin is unavailable: {}.", importer->name, importer->unavailable));
    }
    choice.importer = importer->file;
  }
}

Model load_model(const Choice& choice) {
  if (!choice.importer.empty()) {
    return load_imported(choice, import_request(choice));
  }
  return Model(read_model_file(choice.path.empty() ? find_yaml("model", choice.name) : choice.path),
               choice.options);
}

Model load_model(const Settings& settings) {
  if (settings.op.is_given() && !settings.model.is_given()) {
    return op_model(settings);
  }
  return settings.model.importer.empty() ? load_model(settings.model)
                                         : load_imported(settings.model, import_request(settings));
}

std::optional<Names> Resolver::declared_options(const Choice& choice) {
  if (choice.name.key == "op") {
    return op_options(choice);
  }
  if (choice.name.key == "model" && is_module(choice)) {
    return std::nullopt;
  }
  if (choice.name.key == "model") {
    Settings settings;
    settings.model = choice;
    const bool loads = locate(settings).empty();
    Names names = loads ? load_model(settings).parameter_names() : Names();
    names.insert(names.end(), settings.model.importer.empty() ? 0 : 1, shapes_option);
    return names;
  }
  const PluginEntry& plugin = plugin_of(choice);
  return plugin.loaded ? std::optional(to_vector(plugin.options, &OptionSpec::name)) : std::nullopt;
}

const PluginEntry& Resolver::plugin_of(const Choice& choice, const std::string& device) {
  const std::string& kind = choice.name.key;
  if (!choice.path.empty()) {
    if (std::error_code unreadable; !fs::is_regular_file(choice.path, unreadable)) {
      choice.name.fail(fmt::format("there is no file {}.", choice.path.string()));
    }
    return catalog_.at(kind, choice.path);
  }
  const std::string& name = choice.name.text;
  for (const std::string& wanted : {device, std::string()}) {
    for (const std::string& spelling : {name, lower_case(name)}) {
      if (const PluginEntry* found = catalog_.find(kind, spelling, wanted)) {
        return *found;
      }
    }
  }
  choice.name.fail(
      fmt::format("there is no {} \"{}\".{}", kind, name, suggestion(name, catalog_.names(kind))));
}

void Resolver::resolve_plugin(Cell& cell, Choice& choice) {
  const PluginEntry& plugin = plugin_of(choice, cell.device);
  choice.name.text = plugin.name;
  resolve_options(choice, plugin);
  resolve_files(cell, choice, plugin);
  cell.plugins[choice.name.key] = plugin.file;
  std::string why_unavailable = catalog_.why_unavailable(plugin);
  if (cell.device.empty()) {
    cell.device = plugin.device.empty() ? "cpu" : plugin.device;
  }
  if (plugin.partial) {
    why_unavailable = resolve_partial(cell, plugin, catalog_, gpu_);
  }
  if (plugin.framework) {
    cell.framework = true;
    const std::string asked = plugin.device.empty() ? device_asked_for(choice) : plugin.device;
    cell.device = !asked.empty() ? asked : gpu_ ? "cuda" : "cpu";
    why_unavailable = catalog_.probed(plugin, choice.option_texts()).unavailable;
  }
  if (!plugin.device.empty() && plugin.device != cell.device) {
    why_unavailable = fmt::format("it runs on {}, not on {}", plugin.device, cell.device);
  }
  if (cell.why_unavailable.empty() && !why_unavailable.empty()) {
    cell.why_unavailable = fmt::format("{} is unavailable: {}", plugin.name, why_unavailable);
  }
}

void Resolver::resolve_groups(Cell& cell, const Choice& optimizer) {
  std::vector<ParamGroup>& groups = cell.settings.param_groups;
  const std::string usual_file = cell.plugins.at("optimizer");
  groups.resize(cell.settings.task == "train" ? groups.size() : 0);
  for (std::size_t i = 0; i < groups.size(); ++i) {
    groups[i].optimizer = optimizer_of(groups[i], optimizer);
    groups[i].options.clear();
    resolve_plugin(cell, groups[i].optimizer);
    cell.plugins[optimizer_role(i)] = std::exchange(cell.plugins.at("optimizer"), usual_file);
  }
}

void Resolver::resolve_rest(Cell& cell) {
  const Value* given = cell.settings.backend.option("rest");
  if (cell.framework || given == nullptr || given->text.empty()) {
    return;
  }
  Choice choice{*given};
  choice.name.key = "backend";
  const PluginEntry& rest = plugin_of(choice);
  if (rest.framework || rest.partial ||
      (rest.device.empty() ? "cpu" : rest.device) != cell.device) {
    given->fail(fmt::format("{} cannot take over single ops from a backend on {}.", rest.name,
                            cell.device));
  }
  cell.plugins["rest"] = rest.file;
  cell.rest_options = rest.default_options();
  if (const std::string why_unavailable = catalog_.why_unavailable(rest);
      cell.why_unavailable.empty() && !why_unavailable.empty()) {
    cell.why_unavailable = fmt::format("{} is unavailable: {}", rest.name, why_unavailable);
  }
}

void Resolver::resolve_collective(Cell& cell) {
  Choice& choice = cell.settings.collective;
  if (!cell.settings.has_collective()) {
    return;
  }
  if (!choice.is_given()) {
    choice.name = {.kind = Value::Kind::scalar,
                   .text = cell.device == "cuda" ? "nccl" : "mpi",
                   .key = "collective",
                   .location = cell.settings.backend.name.location};
  }
  if (cell.framework && cell.why_unavailable.empty()) {
    cell.why_unavailable =
        "a framework owns its whole step, so the host cannot average its gradients";
  }
  resolve_plugin(cell, choice);
}

const SetFacts* Resolver::resolve_data(Cell& cell) {
  return data_.resolve(cell, [&] {
    Settings settings = cell.settings;
    settings.weights = {}; // The data decides the classes.
    const bool loads = settings.model.is_given() && locate(settings).empty();
    return loads ? std::optional(load_model(settings)) : std::nullopt;
  });
}

std::string Resolver::locate(Settings& settings) {
  Choice& choice = settings.model;
  try {
    locate_model(choice, [&]() -> const Catalog& { return catalog_; });
    take_classes_from_weights(settings);
    if (!choice.importer.empty()) {
      import_model(import_request(settings));
    }
  } catch (const InputError& error) {
    if (std::error_code absent;
        !several_models_ || (choice.exports.empty() && !fs::is_regular_file(choice.path, absent))) {
      throw;
    }
    return error.what();
  }
  return "";
}

void Resolver::resolve_model(Cell& cell, const SetFacts* data) {
  Settings& settings = cell.settings;
  Choice& choice = settings.model;
  cell.model_fault = locate(settings);
  give_label(choice, choice.name.text);
  if (!cell.model_fault.empty()) {
    return;
  }
  const Model model = load_model(settings);
  settings.input = settings.input.value_or(model.default_sizes());
  if (!settings.classes && model.default_classes() > 0) {
    settings.classes = model.default_classes();
  }
  const std::string key = fit_key(model, cell);
  if (!fits_.contains(key)) {
    try {
      fits_[key] = fit_model(model, settings, data);
    } catch (const InputError& error) {
      if (!several_models_) {
        throw;
      }
      if (choice.importer.empty()) {
        check_as_written(model);
      }
      cell.model_fault = error.what();
      return;
    }
  }
  const ModelFit& fit = fits_[key];
  settings.loss = fit.loss;
  settings.classes = fit.classes;
  const Names on_rate = choice.importer.empty()
                            ? Names()
                            : lower_timing_rate(import_model(import_request(settings)), settings);
  for (const Names& notes : {model.notes(), fit.notes, on_rate, check_weights(model, settings)}) {
    std::ranges::transform(notes, std::back_inserter(cell.notes),
                           [&](const std::string& note) { return choice.name.text + ": " + note; });
  }
}

Cell Resolver::resolve(Settings settings) {
  Cell cell{.settings = std::move(settings)};
  const Choice optimizer = cell.settings.optimizer; // Without the defaults, for the groups' labels.
  for (Choice* choice :
       {&cell.settings.backend, &cell.settings.optimizer, &cell.settings.grad_reset}) {
    resolve_plugin(cell, *choice);
  }
  if (const PluginEntry* device = catalog_.find("device", cell.device)) {
    cell.plugins["device"] = device->file;
  }
  resolve_groups(cell, optimizer);
  resolve_rest(cell);
  resolve_collective(cell);
  const SetFacts* data = resolve_data(cell);
  if (cell.settings.model.is_given()) {
    resolve_model(cell, data);
  } else {
    give_label(cell.settings.op, cell.settings.op.name.text);
  }
  if (!cell.model_fault.empty()) {
    cell.why_unavailable = cell.model_fault;
  }
  return cell;
}

} // namespace bh::host
