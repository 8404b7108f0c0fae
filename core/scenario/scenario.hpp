// A scenario file, with `without_gpu` and the command line applied.
#pragma once

#include "base/value.hpp"

namespace bh::host {

struct Scenario {
  std::string name;
  std::string description;
  Value settings; ///< A map. Here and below, a key may be dotted: "backend.cuda_graph".
  Value matrix;   ///< A map of lists.
  std::vector<Value> cases;
  std::vector<Value> exclude;
  Value baseline;
  Names axes;       ///< The settings that the matrix and the cases name, even if --set pinned them.
  Names notes;      ///< For the user.
  bool gpu = false; ///< One is in use.

  /// All of it as one document.
  Value document() const;
};

/// A caller that knows the plugins' options may have a better hint than its message has.
struct UnknownSetting : InputError {
  UnknownSetting(const Value& entry, const std::string& message)
      : InputError(entry.key_location.text() + ": " + message), key(entry.key),
        where(entry.key_location) {}

  std::string key;
  Location where;
};

/// `sets` are the arguments of --set, and flags such as "--batch=8,16", where a list makes an axis.
/// `no_gpu` is why no GPU is usable, or empty if one is.
Scenario read_scenario(Value file, const Names& sets, const std::string& no_gpu);

/// "backend" for "backend.cuda_graph".
std::string setting_of(const std::string& key);

} // namespace bh::host
