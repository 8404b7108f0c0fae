#pragma once

#include "base/json_fields.hpp"

#include <map>

namespace bh::host {

/// An input or an output as a file has it. bh_array describes the fields.
struct FileArray {
  std::string name;
  std::int64_t batch = 1;
  std::vector<std::int64_t> dims;
  std::vector<std::int64_t> counts;
  std::vector<std::int64_t> strides;
  bool inverted = false;
  std::uint64_t number = 0;
  BH_FIELDS(name, batch, dims, counts, strides, inverted, number)
};

/// What an importer made of a file.
struct ImportedModel {
  Value file;
  /// By tensor name, in the order N, C, H, W.
  std::map<std::string, std::vector<float>> values;
  Names notes;
  /// Both are empty if the importer has only the table importer/1.
  std::vector<FileArray> inputs = {};
  std::vector<FileArray> outputs = {};
};

} // namespace bh::host
