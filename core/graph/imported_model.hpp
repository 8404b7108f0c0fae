#pragma once

#include "base/value.hpp"

#include <map>

namespace bh::host {

/// What an importer made of a file.
struct ImportedModel {
  Value file;
  /// By tensor name, in the order N, C, H, W.
  std::map<std::string, std::vector<float>> values;
  Names notes;
};

} // namespace bh::host
