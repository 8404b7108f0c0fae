// Parsed user input with its source location, and accessors that validate it.
#pragma once

#include "base/ranges.hpp"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

namespace bh::host {

using Names = std::vector<std::string>;

/// Bad usage or input. The program reports it and exits with 2.
struct InputError : std::runtime_error {
  using runtime_error::runtime_error;
};

struct Location {
  Location() = default;
  Location(std::string name, int line_number = 0, int column_number = 0)
      : source(std::move(name)), line(line_number), column(column_number) {}

  std::string source; ///< A file, or a command-line argument.
  int line = 0;       ///< From 1; 0 for an argument.
  int column = 0;

  std::string text() const;
  [[noreturn]] void fail(const std::string& message) const;
};

struct Value {
  enum class Kind : std::uint8_t { empty, scalar, list, map };

  Kind kind = Kind::empty;
  std::string text = {};
  bool quoted = false;
  std::vector<Value> items = {}; ///< Of a list or a map.
  std::string key = {};          ///< Its key in a map. A list's items have the list's key.
  Location key_location = {};
  Location location = {};

  bool is_scalar() const { return kind == Kind::scalar; }
  bool is_list() const { return kind == Kind::list; }
  bool is_map() const { return kind == Kind::map; }

  /// Throws "file:line:column: key: message".
  [[noreturn]] void fail(const std::string& message) const;

  const Value* find(const std::string& name) const;
  void set(Value entry); ///< Replaces the entry with the same key, or appends.
  void erase(const std::string& name);

  /// The entries of a map. An empty value has none.
  const std::vector<Value>& entries() const;
  void allow_keys(const Names& known) const;
  /// The items of a list. Anything else is a list of one.
  std::vector<Value> as_list() const;
  const std::string& as_text() const;
  /// The text of the entry `name`; empty if that is absent or has no value.
  std::string optional_text(const std::string& name) const;
  bool as_bool() const;
  double as_real(double least, double most) const;
  std::int64_t as_integer(std::int64_t least, std::int64_t most) const;
  /// The member of `choices` that it matches, ignoring case.
  std::string as_choice(const Names& choices) const;
  /// Expands "~". A relative path is resolved against the folder of its source file.
  std::filesystem::path as_path() const;
};

/// Appends `name` unless `names` has it.
inline void add_once(Names& names, const std::string& name) {
  if (std::ranges::count(names, name) == 0) {
    names.push_back(name);
  }
}

std::string lower_case(std::string text);

/// ` Did you mean "x"?` for the nearest of `known`, or else a list of them.
std::string suggestion(const std::string& given, const Names& known);

} // namespace bh::host
