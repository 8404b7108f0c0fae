#pragma once

#include "input/value.hpp"

namespace bh::host {

struct Arguments {
  Names command; ///< As typed, with the program's name.
  Names words;   ///< Those that are not options.
  Names given;   ///< The options that were used, without dashes.
  std::vector<std::filesystem::path> plugin_dirs;
  Names sets;
  std::string filter;
  std::string out;
  std::string mirror;
  std::string device = "auto";

  bool has(const std::string& option) const;
  /// Throws unless the command has `count` words and no options but these and --plugin-dir.
  void expect(std::size_t count, const std::string& usage, const Names& options) const;
};

Arguments parse_arguments(const Names& command);
std::string help_text();

} // namespace bh::host
