// What an importer is told of a cell.
#pragma once

#include "loader/import.hpp"
#include "scenario/settings.hpp"

namespace bh::host {

/// The option of an imported model that gives the shapes of all its inputs.
inline constexpr const char* shapes_option = "shapes";

/// For training, without a loss, at the file's own size. After locate_model.
ImportRequest import_request(const Choice& model);
ImportRequest import_request(const Settings& settings);

} // namespace bh::host
