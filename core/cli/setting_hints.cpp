#include "cli/setting_hints.hpp"

#include "base/shipped.hpp"
#include "graph/model_file.hpp"
#include "loader/catalog.hpp"
#include "scenario/scenario.hpp"
#include "scenario/settings.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

/// Each dotted key, with what its plugin calls it in words.
Properties known_options(const std::vector<std::filesystem::path>& plugin_dirs) {
  Properties options{{"schedule.warmup", ""}}; // Or "warmup" would suggest only the timer's.
  const auto add = [&](const std::string& owner, const Value& map) {
    for (const Value& entry : map.entries()) {
      options[fmt::format("{}.{}", owner, entry.key)];
    }
  };
  add("measure", to_value(Measure{.steps = 1}));
  for (const std::string& name : shipped_names("model")) {
    add("model", section(read_model_file(find_yaml("model", to_value(name))), "params"));
  }
  const Catalog catalog = Catalog::discover(plugin_dirs);
  for (const PluginEntry& entry : catalog.entries()) {
    for (const OptionSpec& option : entry.options) {
      if (choice_member(entry.kind) != nullptr) {
        options.emplace(fmt::format("{}.{}", entry.kind, option.name), option.help);
      }
    }
  }
  return options;
}

std::string snake_case(const std::string& text) {
  std::string word = lower_case(text);
  std::ranges::replace_if(word, [](char c) { return c == ' ' || c == '-'; }, '_');
  return word;
}

} // namespace

Names settings_meant_by(std::string word, const std::vector<std::filesystem::path>& plugin_dirs) {
  word = snake_case(word);
  if (std::ranges::count(setting_names(), word) != 0) {
    return {word};
  }
  Names meant;
  for (const auto& [key, help] : known_options(plugin_dirs)) {
    if (key.substr(key.find('.') + 1) == word || (!help.empty() && snake_case(help) == word)) {
      meant.push_back(key);
    }
  }
  if (word == "batch_size") {
    meant.emplace_back("batch");
  }
  return meant;
}

Names dotted_settings(const std::string& owner,
                      const std::vector<std::filesystem::path>& plugin_dirs) {
  Names keys;
  for (const auto& [key, help] : known_options(plugin_dirs)) {
    if (setting_of(key) == owner) {
      keys.push_back(key);
    }
  }
  return keys;
}

} // namespace bh::host
