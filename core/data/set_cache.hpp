// Packed data sets on disk, which every process maps.
#pragma once

#include "data/set_source.hpp"

namespace bh::host {

/// The file that holds `source` in packed form. It is written unless it is there for this request
/// and for the source's files as they are now, and then replaces the one for their earlier state.
std::filesystem::path cache_set(const SetRequest& request, const SetSource& source,
                                Progress& progress);

/// Maps it. Throws InputError if it is gone, or was changed.
SharedBytes open_cached_set(const std::filesystem::path& file);

/// All that `next` gives until it gives nothing. More than a little goes to a nameless file.
SharedBytes spool(const std::function<std::string()>& next);

} // namespace bh::host
