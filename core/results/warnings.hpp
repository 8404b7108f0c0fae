// What a reader should know about a cell that ran.
#pragma once

#include "base/json_fwd.hpp"

#include <string>

namespace bh::host {

void warn(Json& record, const char* kind, const std::string& text);

/// Adds the warnings that follow from the record's own figures. `enqueues` says that the device
/// works while the host goes on.
void warn_of_figures(Json& record, bool enqueues);

bool has_warning(const Json& record, const char* kind);

} // namespace bh::host
