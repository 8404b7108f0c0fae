#include "data/user_sets.hpp"

#include "data/array_names.hpp"
#include "data/class_folders.hpp"
#include "data/set_cache.hpp"

namespace bh::host {

std::string format_at(const std::filesystem::path& path, Input::Type model_takes) {
  const bool takes_tokens = model_takes == Input::Type::tokens;
  if (!std::filesystem::is_directory(path)) {
    const std::string extension = lower_case(path.extension());
    const bool has_labels = extension == ".npz" || (extension == ".npy" && holds_arrays(path));
    return extension == ".bin" || (takes_tokens && !has_labels) ? "tokens" : "arrays";
  }
  return holds_class_folders(path) ? "images"
         : holds_arrays(path)      ? "arrays"
         : takes_tokens            ? "tokens"
                                   : "images";
}

// Both ways end in a note, which takes the place of a terminal's progress bar.
PreparedSet prepare_set(const SetRequest& request, Progress& progress) try {
  progress.update("finding the data's files", 0, 0);
  const SetSource source = request.format == "images"   ? find_images(request)
                           : request.format == "tokens" ? find_tokens(request)
                                                        : find_arrays(request);
  const std::filesystem::path file = cache_set(request, source, progress);
  SetFacts facts = facts_in(open_cached_set(file));
  facts.notes.insert(facts.notes.end(), source.notes.begin(), source.notes.end());
  progress.note("the prepared data is in " + file.string());
  return {facts, file};
} catch (...) {
  progress.note("the data cannot be used");
  throw;
}

Dataset open_set(const std::filesystem::path& file) { return unpack_set(open_cached_set(file)); }

} // namespace bh::host
