#pragma once

#include "graph/imported_model.hpp"

namespace bh {
class Channel;
}

namespace bh::host {

/// Runs the importer in a child, once for each process and file. The result lives as long as the
/// process. Throws InputError if the file cannot be imported.
const ImportedModel& import_model(const std::string& importer, const std::filesystem::path& file);

/// The child's side of import_model.
void serve_import(Channel& channel);

} // namespace bh::host
