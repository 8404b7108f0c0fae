// Data sets of the user's own: images in class folders, arrays and token files.
#pragma once

#include "data/set_source.hpp"

namespace bh::host {

/// The format that the files at `path` look like.
std::string format_at(const std::filesystem::path& path, Input::Type model_takes);

struct PreparedSet {
  SetFacts facts;
  std::filesystem::path file = {}; ///< In the cache.
};

/// Converts the files, unless the cache has them as they are now. Throws InputError, which names
/// the file, for damage.
PreparedSet prepare_set(const SetRequest& request, Progress& progress);

/// Maps a prepared set's file.
Dataset open_set(const std::filesystem::path& file);

} // namespace bh::host
