#include "scenario/scenario.hpp"

#include "base/yaml.hpp"
#include "scenario/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

const Names& structure_keys() {
  static const Names keys{"version", "name",    "description", "matrix",
                          "cases",   "exclude", "baseline",    "without_gpu"};
  return keys;
}

bool contains(const Names& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

/// Checks the key and, where it can be judged alone, the value. A mistake is reported even if
/// something else replaces that value on this machine.
void check_setting(const Value& entry, const Names& other_keys = {}) {
  const std::string setting = setting_of(entry.key);
  if (!contains(setting_names(), setting)) {
    Names known = setting_names();
    known.insert(known.end(), other_keys.begin(), other_keys.end());
    throw UnknownSetting(
        entry, fmt::format("unknown setting \"{}\".{}", setting, suggestion(setting, known)));
  }
  if (setting == entry.key) {
    Settings ignored;
    read_setting(ignored, entry);
  } else if (choice_member(setting) == nullptr &&
             !contains({"data", "measure", "augment", "schedule"}, setting)) {
    entry.key_location.fail(fmt::format("\"{}\" has no options.", setting));
  }
}

/// The values of an axis. One input shape is itself a list.
Value axis_of(Value axis) {
  const bool one_shape =
      axis.key == "input" && axis.is_list() && !axis.items.empty() && axis.items[0].is_scalar();
  axis.items = one_shape ? std::vector{axis} : axis.as_list();
  axis.kind = Value::Kind::list;
  if (axis.items.empty()) {
    axis.fail("an axis needs a value.");
  }
  for (Value& value : axis.items) {
    value.key = axis.key;
    check_setting(value);
  }
  return axis;
}

std::vector<Value> checked_maps(const Value& value) {
  std::vector<Value> maps = value.as_list();
  for (const Value& map : maps) {
    for (const Value& entry : map.entries()) {
      check_setting(entry);
    }
  }
  return maps;
}

/// Removes a setting from the places that would take precedence over a new value for it.
void remove_setting(Scenario& scenario, const Value& replacement) {
  Names keys{replacement.key};
  for (const Value& option : replacement.is_map() ? replacement.items : std::vector<Value>{}) {
    keys.push_back(replacement.key + "." + option.key);
  }
  for (const std::string& key : keys) {
    scenario.settings.erase(key);
    scenario.matrix.erase(key);
    for (Value& one : scenario.cases) {
      one.erase(key);
    }
  }
}

void note_axes(Scenario& scenario) {
  std::vector<Value> maps = scenario.cases;
  maps.push_back(scenario.matrix);
  for (const Value& map : maps) {
    for (const Value& entry : map.entries()) {
      add_once(scenario.axes, setting_of(entry.key));
    }
  }
}

/// Replaces the part of the scenario that `entry` names.
void replace(Scenario& scenario, const Value& entry) {
  if (entry.key == "version") {
    if (entry.as_integer(1, 1'000'000) != 1) {
      entry.fail(fmt::format("this bench-host reads version 1, not {}.", entry.text));
    }
  } else if (entry.key == "name") {
    scenario.name = entry.as_text();
    if (scenario.name.empty() || scenario.name[0] == '.' ||
        entry.text.find('/') != std::string::npos) {
      entry.fail("the name becomes a folder, so it cannot start with a dot or hold a slash.");
    }
  } else if (entry.key == "description") {
    scenario.description =
        Value{.kind = Value::Kind::map, .items = {entry}}.optional_text(entry.key);
  } else if (entry.key == "matrix") {
    scenario.matrix.items.clear();
    for (const Value& axis : entry.entries()) {
      scenario.matrix.set(axis_of(axis));
    }
  } else if (entry.key == "cases") {
    scenario.cases = checked_maps(entry);
  } else if (entry.key == "exclude") {
    scenario.exclude = checked_maps(entry);
  } else if (entry.key == "baseline") {
    entry.entries();
    scenario.baseline = checked_maps(entry).at(0);
  } else if (entry.key == "without_gpu") {
    entry.key_location.fail("without_gpu belongs at the top of a scenario file.");
  } else {
    check_setting(entry, structure_keys());
    scenario.settings.set(entry);
  }
}

/// Applies entries that take precedence over all that is in the scenario so far.
void override_with(Scenario& scenario, const std::vector<Value>& entries) {
  for (Value entry : entries) {
    if (entry.key.starts_with("matrix.")) {
      entry.key.erase(0, entry.key.find('.') + 1);
      remove_setting(scenario, entry);
      scenario.matrix.set(axis_of(entry));
      continue;
    }
    if (entry.key == "matrix") {
      for (const Value& axis : entry.entries()) {
        remove_setting(scenario, axis);
      }
    }
    remove_setting(scenario, entry);
    replace(scenario, entry);
  }
}

/// "--amp=O1" sets amp, and "--amp=O0,O1" makes it an axis.
Value parse_flag(const std::string& key, const std::string& text, const Location& where) {
  Value list = parse_yaml_argument(text.starts_with('[') ? text : "[" + text + "]", where.source);
  Value value = list.items.size() == 1 ? list.items[0] : list;
  value.key = list.items.size() == 1 ? key : "matrix." + key;
  value.key_location = where;
  return value;
}

Value parse_set(const std::string& argument) {
  constexpr std::size_t most_shown = 200; // Each value in it keeps a copy.
  const bool is_flag = argument.starts_with("--");
  const Location where{(is_flag ? "" : "--set ") + argument.substr(0, most_shown) +
                       (argument.size() > most_shown ? "..." : "")};
  const std::size_t equals = argument.find('=');
  if (equals == std::string::npos || equals == 0) {
    where.fail("expected KEY=VALUE.");
  }
  if (is_flag) {
    return parse_flag(argument.substr(2, equals - 2), argument.substr(equals + 1), where);
  }
  Value value = parse_yaml_argument(argument.substr(equals + 1), where.source);
  value.key = argument.substr(0, equals);
  value.key_location = where;
  return value;
}

} // namespace

std::string setting_of(const std::string& key) { return key.substr(0, key.find('.')); }

Scenario read_scenario(Value file, const Names& sets, const std::string& no_gpu) {
  Scenario scenario;
  scenario.name = std::filesystem::path(file.location.source).stem();
  scenario.settings = {.kind = Value::Kind::map, .location = file.location};
  const Value* found = file.find("without_gpu");
  const std::vector<Value> fallback = found != nullptr ? found->entries() : std::vector<Value>{};
  file.erase("without_gpu");
  for (const Value& entry : file.entries()) {
    replace(scenario, entry);
  }

  Scenario reduced = scenario;
  override_with(reduced, fallback);
  if (!no_gpu.empty() && !fallback.empty()) {
    scenario = reduced;
    const Names keys = to_vector(fallback, &Value::key);
    scenario.notes.push_back(fmt::format("No GPU is in use ({}), so without_gpu replaces: {}.",
                                         no_gpu, fmt::join(keys, ", ")));
  }
  note_axes(scenario);

  override_with(scenario, to_vector(sets, parse_set));
  note_axes(scenario);
  scenario.gpu = no_gpu.empty();
  return scenario;
}

Value Scenario::document() const {
  Value all{.kind = Value::Kind::map};
  all.set(to_value(name, "name"));
  if (!description.empty()) {
    all.set(to_value(description, "description"));
  }
  all.items.insert(all.items.end(), settings.items.begin(), settings.items.end());
  for (const Value& part :
       {Value{.kind = Value::Kind::map, .items = matrix.items, .key = "matrix"},
        Value{.kind = Value::Kind::list, .items = cases, .key = "cases"},
        Value{.kind = Value::Kind::list, .items = exclude, .key = "exclude"}, baseline}) {
    if (!part.items.empty()) {
      all.set(part);
    }
  }
  return all;
}

} // namespace bh::host
