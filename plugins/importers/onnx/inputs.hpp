// What each of a file's inputs holds, how large it is, and how the host is to lay it out.
#pragma once

#include "importers/onnx/file.hpp"
#include "importers/onnx/request.hpp"

namespace bh::importer {

struct Input {
  enum class Kind : std::uint8_t { values, tokens, mask };

  std::string name; ///< In the file.
  Type type = Type::real;
  Kind kind = Kind::values;
  std::int64_t vocabulary = 0;
  View view = {};
  bool is_image = false;
  bool inverted = false; ///< A mask in which 1 hides a key.
  std::size_t layer = 0;
};

struct Inputs {
  std::vector<Input> all;
  std::size_t first = 0; ///< The one that a scenario's `input` sizes.
  /// At which the graph is read, and of the arrays that the request describes.
  std::int64_t batch = 1;
  std::int64_t samples = 1;
  Sizes assumed = {};  ///< The first's shape, if nothing gave one of its sizes.
  Sizes replaced = {}; ///< The shape that the file has for the first, if it is read at another.
};

/// Unless `batched`, an input's first dimension is like any other, and all of it is one sample.
Inputs plan_inputs(const File& file, const Request& request, bool batched);

} // namespace bh::importer
