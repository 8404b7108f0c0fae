#pragma once

#include "base/value.hpp"

#include <algorithm>
#include <map>

namespace bh::host {

struct Arguments {
  Names command; ///< As typed, with the program's name.
  Names words;   ///< Those that are not options. The first names the command.
  Names given;   ///< The options that were used, without dashes.
  std::vector<std::filesystem::path> plugin_dirs;
  Names sets; ///< As read_scenario takes them: those of --set, and flags such as --batch.
  std::map<std::string, std::string> texts; ///< Of the options that take one value.

  std::string text_of(const std::string& option, const std::string& fallback = "") const;
  /// The same, for strict reading, with messages that name the option.
  Value value_of(const std::string& option, const std::string& fallback = "") const;
  /// Word `index` in the same way, with messages that name the command.
  Value word(std::size_t index) const;
  /// The same for a model, which may be a map with its options.
  Value model(std::size_t index) const;
  /// The places of the ids that --filter matches. Throws if there are none.
  std::vector<std::size_t> filtered(const Names& ids) const;
  /// Keeps the cells whose id --filter matches. Throws if there are none.
  template <class AnyCell> void keep_matching(std::vector<AnyCell>& cells) const {
    const std::vector<std::size_t> places = filtered(to_vector(cells, &AnyCell::id));
    cells = to_vector(places, [&](std::size_t place) { return std::move(cells[place]); });
  }
  bool has(const std::string& option) const;
};

Arguments parse_arguments(const Names& command);

} // namespace bh::host
