// Every command with its options. Parsing, --help, the man page and completion all read this.
#pragma once

#include "cli/arguments.hpp"

namespace bh::host {

enum class Offered : std::uint8_t {
  files,
  folders,
  commands,
  scenarios,
  models,
  backends,
  plugins,
  settings,
  data_sets
};

/// What the shell may complete a word to.
struct Offer {
  std::vector<Offered> kinds = {};
  Names words = {};
};

struct Option {
  std::string
      name; ///< Without dashes. Commands that share a name agree on whether it takes a value.
  std::string value; ///< What the help calls its value; empty if it takes none.
  std::string help;
  Offer offer = {};
  bool is_setting = false; ///< It sets the setting of its name, and makes an axis of a list.
  char letter = 0;
};

struct Example {
  std::string words;
  std::string purpose;
};

struct Command {
  std::string name;
  std::string operands; ///< A word for each. "[A]" may be left out, and "A..." repeated.
  std::string summary;
  std::string about;
  int (*run)(const Arguments&);
  std::vector<Offer> offers; ///< For each operand. The last is for any further ones too.
  std::vector<Option> options;
  std::vector<Example> examples;

  std::string usage() const;
  /// Null if it has none of that name.
  const Option* option(const std::string& wanted) const;
};

/// The first is `run`, whose name may be left out.
const std::vector<Command>& commands();
/// Null for any other word.
const Command* find_command(const std::string& name);
Names command_names();

} // namespace bh::host
