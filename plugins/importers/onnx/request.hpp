#pragma once

#include "importers/onnx/tensors/view.hpp"

namespace bh::importer {

/// What the host wants the model for: a bh_import_request.
struct Request {
  bool training = true;
  bool cross_entropy = false;
  Sizes input = {};               ///< As in a scenario, or empty.
  std::int64_t classes = 0;       ///< Or 0.
  std::vector<Sizes> shapes = {}; ///< Of all the file's inputs, or empty.
};

} // namespace bh::importer
