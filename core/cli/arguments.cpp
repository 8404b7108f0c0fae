#include "cli/arguments.hpp"

#include "base/yaml.hpp"
#include "cli/command_table.hpp"
#include "cli/setting_hints.hpp"

#include <boost/program_options.hpp>
#include <fmt/format.h>

#include <regex>

namespace bh::host {
namespace {

namespace po = boost::program_options;

/// Of all commands, by name.
std::map<std::string, Option> all_options() {
  std::map<std::string, Option> options{{"version", {"version", "", ""}}};
  for (const Command& command : commands()) {
    for (const Option& option : command.options) {
      options.emplace(option.name, option);
    }
  }
  return options;
}

[[noreturn]] void refuse_option(const std::string& typed,
                                const std::map<std::string, Option>& options) {
  const std::string name = typed.substr(0, typed.find('='));
  const Names meant = settings_meant_by(name.substr(name.starts_with("--") ? 2 : 1), {});
  const Names known = to_vector(options, [](const auto& entry) { return "--" + entry.first; });
  const std::string hint = meant.empty() ? suggestion(name, known)
                           : options.contains(meant[0])
                               ? fmt::format(" Did you mean \"--{}\"?", meant[0])
                               : fmt::format(" Did you mean --set {}=VALUE?", meant[0]);
  throw InputError(fmt::format("unknown option {}.{}", name,
                               hint.ends_with('?') ? hint : " See bench-host --help."));
}

/// In the order in which they were typed. A word that is no option has no key.
std::vector<po::option> parse(const Names& command, const std::map<std::string, Option>& options) {
  po::options_description described;
  for (const auto& [name, option] : options) {
    const std::string names = option.letter != 0 ? fmt::format("{},{}", name, option.letter) : name;
    if (option.value.empty()) {
      described.add_options()(names.c_str(), "");
    } else {
      described.add_options()(names.c_str(), po::value<std::string>(), "");
    }
  }
  try {
    // No abbreviations: a later option would change what they mean.
    return po::command_line_parser(Names(command.begin() + 1, command.end()))
        .options(described)
        .style(po::command_line_style::unix_style ^ po::command_line_style::allow_guessing)
        .run()
        .options;
  } catch (const po::unknown_option& error) {
    refuse_option(error.get_option_name(), options);
  } catch (const po::error& error) {
    throw InputError(fmt::format("{}. See bench-host --help.", error.what()));
  }
}

/// A flag that is given again adds to its list.
void add_setting(Names& sets, const std::string& name, const std::string& values) {
  const std::string flag = fmt::format("--{}=", name);
  const auto earlier =
      std::ranges::find_if(sets, [&](const std::string& set) { return set.starts_with(flag); });
  if (earlier != sets.end()) {
    *earlier += ',' + values;
  } else {
    sets.push_back(flag + values);
  }
}

} // namespace

bool Arguments::has(const std::string& option) const {
  return std::ranges::count(given, option) != 0;
}

std::string Arguments::text_of(const std::string& option, const std::string& fallback) const {
  return texts.contains(option) ? texts.at(option) : fallback;
}

Value Arguments::value_of(const std::string& option, const std::string& fallback) const {
  return {
      .kind = Value::Kind::scalar, .text = text_of(option, fallback), .location = {"--" + option}};
}

Value Arguments::word(std::size_t index) const {
  return {.kind = Value::Kind::scalar, .text = words.at(index), .location = {words[0]}};
}

std::vector<std::size_t> Arguments::filtered(const Names& ids) const {
  const Location where{"--filter " + text_of("filter")};
  std::vector<std::size_t> places;
  try {
    const std::regex pattern(text_of("filter"));
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (std::regex_search(ids[i], pattern)) {
        places.push_back(i);
      }
    }
  } catch (const std::regex_error& error) {
    where.fail(fmt::format("this is not a regular expression: {}", error.what()));
  }
  if (places.empty()) {
    where.fail((words[0] == "check" ? "no case matches." : "no cell matches.") +
               (ids.empty() ? std::string() : " Ids look like " + ids.back()));
  }
  return places;
}

Value Arguments::model(std::size_t index) const {
  return words.at(index).starts_with('{') ? parse_yaml_argument(words[index], words[0])
                                          : word(index);
}

Arguments parse_arguments(const Names& command) {
  const std::map<std::string, Option> options = all_options();
  Arguments arguments;
  arguments.command = command;
  for (const po::option& typed : parse(command, options)) {
    const std::string& name = typed.string_key;
    const std::string value = typed.value.empty() ? "" : typed.value[0];
    if (name.empty()) {
      arguments.words.push_back(value);
      continue;
    }
    add_once(arguments.given, name);
    if (options.at(name).is_setting) {
      add_setting(arguments.sets, name, value);
    } else if (name == "set") {
      arguments.sets.push_back(value);
    } else if (name == "plugin-dir") {
      arguments.plugin_dirs.emplace_back(value);
    } else if (!typed.value.empty() && !arguments.texts.emplace(name, value).second) {
      throw InputError(fmt::format("--{} cannot be given more than once.", name));
    }
  }
  for (const auto& folder : arguments.plugin_dirs) {
    if (std::error_code unreadable; !std::filesystem::is_directory(folder, unreadable)) {
      throw InputError(fmt::format("--plugin-dir: there is no folder {}.", folder.string()));
    }
  }
  return arguments;
}

} // namespace bh::host
