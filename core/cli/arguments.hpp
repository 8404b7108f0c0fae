#pragma once

#include "base/value.hpp"

#include <algorithm>
#include <map>

namespace bh::host {

struct Arguments {
  Names command; ///< As typed, with the program's name.
  Names words;   ///< Those that are not options.
  Names given;   ///< The options that were used, without dashes.
  std::vector<std::filesystem::path> plugin_dirs;
  Names sets;
  std::map<std::string, std::string> texts; ///< Of the options that take one value.

  std::string text_of(const std::string& option, const std::string& fallback = "") const;
  /// The same, for strict reading, with messages that name the option.
  Value value_of(const std::string& option, const std::string& fallback = "") const;
  /// Word `index` in the same way, with messages that name the command.
  Value word(std::size_t index) const;
  /// The places of the ids that --filter matches. Throws if there are none.
  std::vector<std::size_t> filtered(const Names& ids) const;
  /// Keeps the cells whose id --filter matches. Throws if there are none.
  template <class AnyCell> void keep_matching(std::vector<AnyCell>& cells) const {
    Names ids;
    std::ranges::transform(cells, std::back_inserter(ids), &AnyCell::id);
    std::vector<AnyCell> kept;
    for (const std::size_t index : filtered(ids)) {
      kept.push_back(std::move(cells[index]));
    }
    cells = std::move(kept);
  }
  bool has(const std::string& option) const;
  /// Throws unless the command has `count` words and no options but these and --plugin-dir.
  void expect(std::size_t count, const std::string& usage, const Names& options) const;
};

Arguments parse_arguments(const Names& command);
std::string help_text();

} // namespace bh::host
