#include "scenario/model_weights.hpp"

#include "loader/torch_module.hpp"
#include "scenario/import_request.hpp"
#include "scenario/resolve.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

/// All that decides the model's tensors, and what becomes of the file's.
std::string weights_key(const Settings& s) {
  std::string options;
  for (const Value& option : s.model.options) {
    options.append(option.key).append(write_json(option));
  }
  return fmt::format("{}", std::tuple(s.model.name.text, s.model.path.string(), options,
                                      s.input.value_or(InputSizes()), s.classes.value_or(0), s.task,
                                      s.loss, s.weights.path.string(), s.save_weights));
}

/// A module's own variables without a source are computed from its tensors, or never change.
void require_sources(const Network& network, const StateDict& dict, const Settings& settings) {
  const bool of_module = !settings.model.exports.empty();
  for (const Variable& variable : network.variables) {
    const std::string& name = network.tensor(variable.tensor).name;
    const bool changes = variable.trainable() || variable.is_statistic();
    if (changes && !dict.sources.contains(name) && (settings.save_weights || !of_module)) {
      settings.model.name.location.fail(
          fmt::format("the model computes {} from other tensors, so its weights cannot be {}.",
                      name, settings.save_weights ? "saved" : "loaded"));
    }
  }
}

/// Each value needs one variable to come from, unless a module's own state has it.
void require_one_owner(const StateDict& dict, const Settings& settings) {
  std::map<std::string, std::vector<const StateSource*>> parts;
  for (const auto& [variable, source] : dict.sources) {
    parts[source.tensor].push_back(&source);
  }
  for (const auto& [tensor, sources] : parts) {
    if (sources.size() == 1 && sources[0]->views.empty()) {
      continue;
    }
    std::vector<std::uint16_t> owners(count_of(dict.shapes.at(tensor)));
    for (const StateSource* source : sources) {
      std::ranges::for_each(source->places(std::ssize(owners)), [&](auto at) { ++owners[at]; });
    }
    const auto [least, most] = std::ranges::minmax(owners);
    if (most > 1 || (least == 0 && settings.model.exports.empty())) {
      settings.model.name.location.fail(
          fmt::format("the model has {} of {}, so its weights cannot be saved.",
                      most > 1 ? "several copies" : "only a part", tensor));
    }
  }
}

LoadedWeights read_checked(const Model& model, const Settings& settings) {
  const Network network = network_of_state(model, settings);
  const StateDict dict = state_dict_of(model, network, settings);
  require_sources(network, dict, settings);
  if (settings.save_weights) {
    require_one_owner(dict, settings);
  }
  return settings.weights.is_given()
             ? CheckpointFile(settings.weights.path, dict).load(settings.has_backward())
             : LoadedWeights();
}

} // namespace

Choice read_weights_choice(const Value& value) {
  if (value.is_map()) {
    value.allow_keys({"name", "label", "path"});
  }
  Choice choice = read_choice(value);
  if (choice.path.empty() && lower_case(choice.name.text) == "none") {
    return {};
  }
  choice.path = choice.path.empty() ? choice.name.as_path() : choice.path;
  if (choice.label.empty()) {
    choice.label = choice.name.text.empty() ? choice.path.filename().string() : choice.name.text;
  }
  choice.name.text = choice.path.filename();
  choice.name.kind = Value::Kind::scalar;
  return choice;
}

void take_classes_from_weights(Settings& settings) {
  if (!settings.weights.is_given() || settings.classes) {
    return;
  }
  const Model model = load_model(settings);
  const Network network = network_of_state(model, settings);
  const StateDict dict = state_dict_of(model, network, settings);
  const std::int64_t rows = CheckpointFile(settings.weights.path, dict).head_rows();
  if (rows > 1 && rows <= 1 << 20 && rows != model.default_classes() &&
      dict.shapes.at(dict.head)[0] == model.default_classes()) {
    settings.classes = rows;
  }
}

Names check_weights(const Model& model, const Settings& settings) {
  if (!settings.weights.is_given() && !settings.save_weights) {
    return {};
  }
  static std::map<std::string, Names> checked;
  const std::string key = weights_key(settings);
  if (!checked.contains(key)) {
    checked.emplace(key, read_checked(model, settings).notes);
  }
  return checked.at(key);
}

const LoadedWeights& loaded_weights(const Model& model, const Settings& settings) {
  static const LoadedWeights none;
  static std::map<std::string, LoadedWeights> loaded;
  if (!settings.weights.is_given()) {
    return none;
  }
  const std::string key = weights_key(settings);
  if (!loaded.contains(key)) {
    loaded.emplace(key, read_checked(model, settings));
  }
  return loaded.at(key);
}

Model load_model_and_weights(const Settings& settings) {
  Model model = load_model(settings);
  if (settings.weights.is_given()) {
    model.start_from(loaded_weights(model, settings).values);
  } else if (!settings.model.exports.empty() && export_module(import_request(settings)).fresh) {
    model.mark_untrained();
  }
  return model;
}

Network network_of_state(const Model& model, const Settings& settings) {
  Shape input = settings.input ? sample_shape(model.input_type(), *settings.input,
                                              settings.model.name.location)
                               : model.default_input();
  input.n = 2;
  return model.build(input, settings.classes.value_or(model.default_classes()), false);
}

StateDict state_dict_of(const Model& model, const Network& network, const Settings& settings) {
  StateDict dict = state_dict_of(network, model.state_dict_rules(), model.parameters());
  if (!settings.model.exports.empty()) {
    export_module(import_request(settings)).complete(dict);
  }
  return dict;
}

} // namespace bh::host
