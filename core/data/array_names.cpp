#include "data/array_names.hpp"

#include "data/set_source.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

/// A later one wins where a name has words for both, as "image_labels" has.
enum class ArrayRole : std::uint8_t { none, samples, labels };

ArrayRole role_named(const std::string& word) {
  static const std::set<std::string> samples{"x",        "images", "image", "imgs",
                                             "img",      "data",   "input", "inputs",
                                             "features", "pixels", "idx3",  "idx4"};
  static const std::set<std::string> labels{"y", "labels", "label", "targets", "target", "idx1"};
  return labels.contains(word)    ? ArrayRole::labels
         : samples.contains(word) ? ArrayRole::samples
                                  : ArrayRole::none;
}

struct NamedArray {
  /// `known_as` is without an extension.
  NamedArray(ArrayPlace found, const std::string& known_as)
      : place(std::move(found)), words(words_of(known_as)) {
    static const std::set<std::string> types{"idx", "idx2", "ubyte", "byte", "int", "float"};
    for (const std::string& word : words) {
      if (!take(word) && !types.contains(word)) {
        family.push_back(word);
      }
    }
  }

  /// Also one such as "xtrain" or "testlabels".
  bool take(const std::string& word) {
    for (std::size_t cut = 0; cut < word.size(); ++cut) {
      const std::string front = word.substr(0, cut);
      const std::string back = word.substr(cut);
      const SplitName its_split = std::max(split_named(front), split_named(back));
      const ArrayRole its_role = std::max(role_named(front), role_named(back));
      const bool has_split = its_split != SplitName::none;
      const bool has_role = its_role != ArrayRole::none;
      if (cut == 0 ? has_split || has_role : has_split && has_role) {
        split = has_split ? its_split : split;
        role = std::max(role, its_role);
        return true;
      }
    }
    return false;
  }

  std::string title() const {
    return place.member.empty() ? place.file.filename().string() : place.member;
  }

  ArrayPlace place;
  Names words;
  SplitName split = SplitName::none;
  ArrayRole role = ArrayRole::none;
  Names family; ///< The other words, such as "emnist" and "digits".
};

using NamedArrays = std::vector<NamedArray>;

bool is_npz(const fs::path& file) { return lower_case(file.extension()) == ".npz"; }
bool is_npy(const fs::path& file) { return lower_case(file.extension()) == ".npy"; }
bool is_gzipped(const fs::path& file) { return lower_case(file.extension()) == ".gz"; }

NamedArray file_array(const fs::path& file) {
  return {{file}, is_npy(file) || is_gzipped(file) ? file.stem() : file.filename()};
}

void add_members(const fs::path& file, const std::string& prefix, NamedArrays& arrays) {
  const Names members = npz_members(file);
  const bool unnamed = members == Names{"arr_0", "arr_1"};
  std::ranges::transform(members, std::back_inserter(arrays), [&](const std::string& member) {
    const char* usual = member == "arr_0" ? "x" : "y";
    return NamedArray({file, member}, fmt::format("{} {}", prefix, unnamed ? usual : member));
  });
}

NamedArrays arrays_in_folder(const fs::path& folder, bool with_npz) {
  NamedArrays arrays;
  for (const std::string& name : visible_entries(folder)) {
    const fs::path file = folder / name;
    const std::string lower = lower_case(name);
    const bool is_idx =
        lower.find("idx") != std::string::npos || lower.find("ubyte") != std::string::npos;
    if (std::error_code unreadable; !fs::is_regular_file(file, unreadable)) {
      continue;
    }
    if (is_npz(file) && with_npz) {
      add_members(file, file.stem(), arrays);
    } else if (is_npy(file) || (is_idx && !is_npz(file))) {
      NamedArray array = file_array(file);
      const auto twin = std::ranges::find(arrays, array.words, &NamedArray::words);
      if (twin == arrays.end()) {
        arrays.push_back(std::move(array));
      } else if (!is_gzipped(file)) {
        *twin = std::move(array);
      }
    }
  }
  return arrays;
}

/// Where several sets lie together, those of the file that was named, or else the plainly named.
NamedArrays arrays_at(const fs::path& path) {
  NamedArrays arrays;
  const bool is_folder = fs::is_directory(path);
  const bool is_one_array = !is_folder && !is_npz(path);
  if (is_folder || is_one_array) {
    arrays = arrays_in_folder(is_folder ? path : path.parent_path(), is_folder);
  } else {
    add_members(path, "", arrays);
  }
  const Names family = is_one_array ? file_array(path).family : Names();
  const auto has = [&](ArrayRole role) {
    return std::ranges::any_of(arrays, [&](const NamedArray& array) {
      return array.family == family && array.role == role;
    });
  };
  if (is_one_array || (has(ArrayRole::samples) && has(ArrayRole::labels))) {
    std::erase_if(arrays, [&](const NamedArray& array) { return array.family != family; });
  }
  return arrays;
}

/// Null if there is none.
const NamedArray* only_array(const NamedArrays& arrays, SplitName split, ArrayRole role,
                             const fs::path& path) {
  const NamedArray* found = nullptr;
  for (const NamedArray& array : arrays) {
    if (array.split != split || array.role != role) {
      continue;
    }
    if (const NamedArray* first = std::exchange(found, &array)) {
      Location(path).fail(fmt::format(
          "both {} and {} could be the {}. {}", first->title(), array.title(),
          role == ArrayRole::labels ? "labels" : "samples",
          fs::is_directory(path) ? "Give one file as the data's path." : "Rename one of them."));
    }
  }
  return found;
}

} // namespace

StoredArray ArrayPlace::read() const {
  return !member.empty() ? read_npz_member(file, member)
         : is_npy(file)  ? parse_npy(SharedBytes(file), {file})
                         : read_idx_file(file);
}

ArraySplits name_arrays(const fs::path& path) {
  const NamedArrays arrays = arrays_at(path);
  Names notes;
  const auto pair_for = [&](SplitName split) -> std::optional<ArrayPair> {
    const NamedArray* samples = only_array(arrays, split, ArrayRole::samples, path);
    const NamedArray* labels = only_array(arrays, split, ArrayRole::labels, path);
    if (samples != nullptr && labels != nullptr) {
      return ArrayPair{samples->place, labels->place};
    }
    if (samples != labels) {
      notes.push_back(fmt::format("{} is not used: it has no {}.",
                                  (samples != nullptr ? samples : labels)->title(),
                                  samples != nullptr ? "labels" : "samples"));
    }
    return std::nullopt;
  };
  if (!fs::is_directory(path) &&
      std::ranges::none_of(arrays,
                           [&](const NamedArray& array) {
                             return array.role != ArrayRole::none &&
                                    array.words == file_array(path).words;
                           }) &&
      !is_npz(path)) {
    Location(path).fail("expected a folder of images, an .npz file, or an .npy or IDX file that is "
                        "named for its part, as x_train.npy and train-images-idx3-ubyte are.");
  }
  std::optional<ArrayPair> train = pair_for(SplitName::train);
  train = train ? train : pair_for(SplitName::none);
  if (!train) {
    Names titles(std::min<std::size_t>(arrays.size(), 12));
    std::ranges::transform(arrays.begin(), arrays.begin() + std::ssize(titles), titles.begin(),
                           &NamedArray::title);
    Location(path).fail(fmt::format(
        "expected arrays with names such as x and y, images and labels, or x_train, y_train, "
        "x_test and y_test, in an .npz file or as .npy or IDX files. Found: {}.",
        titles.empty() ? "none" : fmt::format("{}", fmt::join(titles, ", "))));
  }
  std::optional<ArrayPair> test = pair_for(SplitName::validation);
  if (const std::optional<ArrayPair> other = pair_for(SplitName::test); !test) {
    test = other;
  } else if (other) {
    notes.emplace_back("its test arrays are not used: the validation arrays are the test set.");
  }
  return {*train, test, notes};
}

bool holds_arrays(const fs::path& path) {
  return std::ranges::count(arrays_at(path), ArrayRole::labels, &NamedArray::role) > 0;
}

} // namespace bh::host
