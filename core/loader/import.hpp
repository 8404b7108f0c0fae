#pragma once

#include "graph/imported_model.hpp"

namespace bh {
class Channel;
}

namespace bh::host {

/// A PyTorch module, which is exported before the importer reads it.
struct TorchModule {
  std::string name;
  std::string arguments; ///< For the function that makes it, as a JSON object.
  std::string python;
  std::string weights; ///< A safetensors file, or empty.
  std::string exports; ///< The run's exports_folder().
  BH_FIELDS(name, arguments, python, weights, exports)
};

/// A file and the use that it is read for. bh_import_request describes the fields.
struct ImportRequest {
  std::string importer;
  std::string file;
  bool training = true;
  bool cross_entropy = false;
  std::vector<std::int64_t> input = {};
  std::int64_t classes = 0;
  std::vector<std::vector<std::int64_t>> shapes = {};
  std::optional<TorchModule> module = {}; ///< `file` is then its source, or empty.
  BH_FIELDS(importer, file, training, cross_entropy, input, classes, shapes, module)
};

/// Runs the importer in a child, once for each process and request. The result lives as long as the
/// process. Throws InputError if the file cannot be imported.
const ImportedModel& import_model(const ImportRequest& request);

/// The child's side of import_model.
void serve_import(Channel& channel);

} // namespace bh::host
