// What the readers of a user's images, arrays and tokens have in common.
#pragma once

#include "base/progress.hpp"
#include "data/packed_set.hpp"
#include "data/set_options.hpp"
#include "graph/network.hpp"

namespace bh::host {

/// All that decides what is made of a user's files.
struct SetRequest {
  std::string format; ///< images, arrays, idx or tokens.
  std::string path;
  Input::Type model_takes = Input::Type::image;
  std::vector<std::int64_t> input = {}; ///< The scenario's, or else the model's.
  SetOptions options = {};
  BH_FIELDS(format, path, model_takes, input, options)
};

/// A data set whose files have been found, but not read.
struct SetSource {
  Names files; ///< All that `write` reads.
  std::function<void(SetWriter&, Progress&)> write;
  Names notes = {};              ///< About what was left out.
  std::uint64_t least_bytes = 0; ///< That it will write.
};

/// Each throws InputError for files that make no data set, and so does its `write`.
SetSource find_images(const SetRequest& request);
SetSource find_tokens(const SetRequest& request);
/// A set of `known_classes` must have its own test set, and no label beyond them.
SetSource find_arrays(const SetRequest& request, std::int64_t known_classes = 0);

/// For a small set, without the cache.
Dataset pack_in_memory(const SetSource& source);

enum class SplitName : std::uint8_t { none, train, validation, test };

/// What a word such as "train", "val" or "t10k" means, in lower case.
SplitName split_named(const std::string& word);

/// The runs of letters and digits in a name, in lower case.
Names words_of(const std::string& name);

/// The split that a name speaks of, and its other words.
std::pair<SplitName, Names> split_and_rest(const std::string& name);

/// The names in a folder, sorted, without the hidden ones and those that archivers leave.
Names visible_entries(const std::filesystem::path& folder);

/// Which samples are tested on, where the files name no test set: the same share of each class.
/// Adds a note that says so.
std::vector<bool> hold_out(const std::vector<std::int32_t>& labels, const SetRequest& request,
                           Names& notes);

} // namespace bh::host
