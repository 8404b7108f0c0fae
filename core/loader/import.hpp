#pragma once

#include "graph/imported_model.hpp"

namespace bh {
class Channel;
}

namespace bh::host {

/// A file and the use that it is read for. bh_import_request describes the fields.
struct ImportRequest {
  std::string importer;
  std::string file;
  bool training = true;
  bool cross_entropy = false;
  std::vector<std::int64_t> input = {};
  std::int64_t classes = 0;
  std::vector<std::vector<std::int64_t>> shapes = {};
  BH_FIELDS(importer, file, training, cross_entropy, input, classes, shapes)
};

/// Runs the importer in a child, once for each process and request. The result lives as long as the
/// process. Throws InputError if the file cannot be imported.
const ImportedModel& import_model(const ImportRequest& request);

/// The child's side of import_model.
void serve_import(Channel& channel);

} // namespace bh::host
