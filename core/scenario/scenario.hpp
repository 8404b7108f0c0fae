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

/// `sets` are the arguments of --set. `no_gpu` is why no GPU is usable, or empty if one is.
Scenario read_scenario(Value file, const Names& sets, const std::string& no_gpu);

/// "backend" for "backend.cuda_graph".
std::string setting_of(const std::string& key);

} // namespace bh::host
