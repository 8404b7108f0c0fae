// Choosing the command, and holding its words and options to the table.
#include "cli/command_table.hpp"
#include "cli/commands.hpp"
#include "cli/help.hpp"
#include "cli/run_subject.hpp"
#include "cli/setting_hints.hpp"
#include "scenario/scenario.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

void require_operands(const Command& command, const Names& words) {
  const std::string& operands = command.operands;
  const std::size_t named = operands.empty() ? 0 : 1 + std::ranges::count(operands, ' ');
  const std::size_t given = words.size() - 1;
  if (given > named && operands.find("...") == std::string::npos) {
    const std::string& extra = words[named + 1];
    const bool is_setting =
        command.option("set") != nullptr && extra.find('=') != std::string::npos;
    throw InputError(fmt::format("did not expect \"{}\"; {}", extra,
                                 is_setting ? "a setting is written --set " + extra
                                            : "usage: " + command.usage()));
  }
  if (given + std::ranges::count(operands, '[') < named) {
    throw InputError("usage: " + command.usage());
  }
}

void require_options(const Command& command, const Names& given) {
  for (const std::string& option : given) {
    if (command.option(option) == nullptr) {
      throw InputError(fmt::format("--{0} does not apply to {1}. See bench-host help {1}.", option,
                                   command.name));
    }
  }
}

} // namespace

int run_command_line(const Names& command) {
  Arguments arguments = parse_arguments(command);
  Names& words = arguments.words;
  if (arguments.has("version")) {
    fmt::print("bench-host " BH_VERSION "\n");
    return 0;
  }
  if (words.empty()) {
    fmt::print(arguments.has("help") ? stdout : stderr, "{}", general_help());
    return arguments.has("help") ? 0 : 2;
  }
  if (find_command(words[0]) == nullptr) {
    require_subject(words[0], command_names());
    words.insert(words.begin(), "run");
  }
  const Command& named = *find_command(words[0]);
  if (arguments.has("help")) {
    fmt::print("{}", command_help(named));
    return 0;
  }
  require_operands(named, words);
  require_options(named, arguments.given);
  try {
    return named.run(arguments);
  } catch (const UnknownSetting& error) {
    const Names meant = settings_meant_by(error.key, arguments.plugin_dirs);
    if (meant.empty()) {
      throw;
    }
    error.where.fail(fmt::format("unknown setting \"{}\". Did you mean \"{}\"?", error.key,
                                 fmt::join(meant, "\" or \"")));
  }
}

} // namespace bh::host
