#include "scenario/cells.hpp"

#include "scenario/op_cells.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

constexpr std::size_t most_cells = 10'000;

bool is_dotted(const Value& entry) { return entry.key.find('.') != std::string::npos; }
std::string option_of(const Value& entry) { return entry.key.substr(entry.key.find('.') + 1); }

/// Visits every combination, as one map in which a case overrides an axis, and an axis the top
/// level.
void for_each_combination(const Scenario& scenario,
                          const std::function<void(const Value&)>& visit) {
  Value base = scenario.settings;
  for (const auto& [key, name] : {std::pair{"optimizer", "sgd"}, {"grad_reset", "set_to_none"}}) {
    if (base.find(key) == nullptr) {
      base.set({.kind = Value::Kind::scalar, .text = name, .key = key, .location = base.location});
    }
  }
  std::size_t count = 1;
  const auto cross = [&](const std::vector<Value>& values) {
    count *= std::max<std::size_t>(values.size(), 1);
    if (count > most_cells) {
      values.back().fail(fmt::format("the scenario has more than {} cells.", most_cells));
    }
  };
  std::ranges::for_each(scenario.matrix.entries(), cross, &Value::items);
  cross(scenario.cases);
  for (std::size_t index = 0; index < count; ++index) {
    std::size_t stride = count;
    const auto pick = [&](const std::vector<Value>& values) -> const Value& {
      stride /= values.size();
      return values[index / stride % values.size()];
    };
    Value map = base;
    for (const Value& axis : scenario.matrix.entries()) {
      map.set(pick(axis.items));
    }
    if (!scenario.cases.empty()) {
      std::ranges::for_each(pick(scenario.cases).entries(), std::bind_front(&Value::set, &map));
    }
    visit(map);
  }
}

/// An amp level and a precision that contradict each other are an error where one map has both.
/// Where axes combine into such a pair, the cell is only left out.
void refuse_contradiction(const Value& map) {
  const Value* amp = map.find("amp");
  const Value* precision = map.find("precision");
  if (amp == nullptr || precision == nullptr || amp->location.line == 0 ||
      precision->location.line == 0) {
    return;
  }
  Settings settings;
  read_setting(settings, *amp);
  read_setting(settings, *precision);
  if (const std::string fault = complete_precision(settings); !fault.empty()) {
    precision->fail(fault + ".");
  }
}

bool matches_entry(const Settings& settings, const Value& stored, const Value& entry) {
  const Value& actual = entry_of(stored, setting_of(entry.key));
  const auto has = [&](const std::string& option, const Value& wanted) {
    return actual.is_map() && actual.find(option) != nullptr &&
           lower_case(brief(*actual.find(option))) == lower_case(brief(wanted));
  };
  if (is_dotted(entry)) {
    return has(option_of(entry), entry);
  }
  if (actual.is_map()) {
    const auto has_option = [&](const Value& option) { return has(option.key, option); };
    return entry.is_map() ? std::ranges::all_of(entry.items, has_option)
                          : has("name", entry) || has("label", entry);
  }
  Settings changed = settings;
  read_setting(changed, entry);
  return write_json(entry_of(stored_form(changed), entry.key)) == write_json(actual);
}

bool matches(const Settings& settings, const Value& stored, const Value& pattern) {
  const auto holds = [&](const Value& entry) { return matches_entry(settings, stored, entry); };
  return !pattern.items.empty() && std::ranges::all_of(pattern.items, holds);
}

std::string id_of(const Value& settings, Names keys) {
  keys.insert(keys.end(), {"model", "op", "backend", "amp", "precision", "batch"});
  std::string id;
  for (const Value& setting : settings.items) {
    if (std::ranges::count(keys, setting.key) != 0) {
      id += fmt::format("{}{}={}", id.empty() ? "" : ",", setting.key, brief(setting));
    }
  }
  return id;
}

class Expander {
public:
  Expander(const Scenario& scenario, Catalog& catalog, Progress* progress)
      : scenario_(scenario), resolver_(catalog, scenario.gpu,
                                       std::ranges::count(scenario.axes, "model") != 0, progress) {}

  Expansion run() && {
    refuse_contradiction(scenario_.settings);
    std::ranges::for_each(scenario_.cases, refuse_contradiction);
    for_each_combination(scenario_, std::bind_front(&Expander::add, this));
    for (const auto& [key, use] : options_) {
      if (!use.taken) {
        use.where.fail(fmt::format("no {} here has the option \"{}\".{}", setting_of(key), use.name,
                                   suggestion(use.name, {use.known.begin(), use.known.end()})));
      }
    }
    const auto fits = [](const Cell& cell) { return cell.model_fault.empty(); };
    if (!expansion_.cells.empty() && std::ranges::none_of(expansion_.cells, fits)) {
      throw InputError(expansion_.cells[0].model_fault);
    }
    if (expansion_.cells.empty()) {
      throw InputError(contradictions_.empty()
                           ? "exclude leaves no cell to run."
                           : "no cell is left to run: " + *contradictions_.begin() + ".");
    }
    for (const std::string& fault : contradictions_) {
      expansion_.notes.push_back("Left out: " + fault + ".");
    }
    return std::move(expansion_);
  }

private:
  struct OptionUse {
    std::string name;
    Location where;
    bool taken = false;
    std::set<std::string> known;
  };

  void add(const Value& map) {
    const Value given = with_options_folded(map);
    Settings settings = read_settings(given);
    for (const auto complete : {complete_precision, complete_task}) {
      if (const std::string fault = complete(settings); !fault.empty()) {
        contradictions_.insert(fault);
        return;
      }
    }
    if (!settings.op.is_given()) {
      keep(resolver_.resolve(std::move(settings)), map);
      return;
    }
    OpCells made = op_cells(settings, given, resolver_);
    if (!made.fault.empty()) {
      contradictions_.insert(made.fault);
    }
    for (Cell& cell : made.cells) {
      keep(std::move(cell), map);
    }
  }

  void keep(Cell cell, const Value& map) {
    const Value stored = stored_form(cell.settings);
    const auto applies = std::bind_front(matches, std::cref(cell.settings), std::cref(stored));
    if (std::ranges::any_of(scenario_.exclude, applies)) {
      return;
    }
    cell.id = id_of(stored, scenario_.axes);
    cell.preferred_baseline = applies(scenario_.baseline);
    const auto [earlier, fresh] = seen_.emplace(cell.id, write_json(stored));
    if (fresh) {
      std::ranges::for_each(cell.notes, std::bind_front(add_once, std::ref(expansion_.notes)));
      expansion_.cells.push_back(std::move(cell));
    } else if (earlier->second != write_json(stored)) {
      map.fail(fmt::format("two different cells are both called {}. Give each a label.", cell.id));
    }
  }

  /// Moves each dotted key into the setting that it belongs to, if that takes the option.
  Value with_options_folded(const Value& map) {
    Value folded = map;
    std::erase_if(folded.items, is_dotted);
    for (const char* key : {folded.find("op") != nullptr ? "op" : "model", "backend", "batch"}) {
      if (folded.find(key) == nullptr) {
        map.fail(fmt::format("\"{}\" is missing. A scenario needs model, backend and batch.", key));
      }
    }
    for (const Value& entry : map.items) {
      if (!is_dotted(entry)) {
        continue;
      }
      const std::string key = setting_of(entry.key);
      const Value* given = folded.find(key);
      Value owner = given != nullptr ? *given : Value{.key = key, .location = entry.location};
      if (choice_member(key) != nullptr && !takes(read_choice(owner), entry)) {
        continue;
      }
      if (owner.is_scalar()) {
        Value name = owner;
        name.key = "name";
        owner.set(name);
      }
      Value option = entry;
      option.key = option_of(entry);
      owner.set(option);
      folded.set(owner);
    }
    return folded;
  }

  bool takes(const Choice& choice, const Value& entry) {
    OptionUse& use = options_[entry.key];
    use.name = option_of(entry);
    use.where = entry.key_location;
    const std::optional<Names> declared = resolver_.declared_options(choice);
    Names known = declared.value_or(Names{use.name});
    use.known.insert(known.begin(), known.end());
    known.insert(known.end(), {"name", "label", "path"});
    const bool found = std::ranges::count(known, use.name) != 0;
    use.taken |= found;
    return found;
  }

  const Scenario& scenario_;
  Resolver resolver_;
  Expansion expansion_;
  std::map<std::string, std::string> seen_; // Ids, with their settings.
  std::map<std::string, OptionUse> options_;
  std::set<std::string> contradictions_;
};

} // namespace

Expansion expand(const Scenario& scenario, Catalog& catalog, Progress* progress) {
  return Expander(scenario, catalog, progress).run();
}

} // namespace bh::host
