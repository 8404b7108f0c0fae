#include "data/class_folders.hpp"

#include "data/set_source.hpp"

#include <fmt/format.h>

#include <set>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

struct FolderListing {
  Names folders;
  Names images;
  Names other_formats; ///< Images that cannot be decoded here.
};

FolderListing list_folder(const fs::path& folder) {
  static const std::set<std::string> decoded{".jpg", ".jpeg", ".png"};
  static const std::set<std::string> others{".bmp",  ".ppm", ".pgm",  ".tif",  ".tiff",
                                            ".webp", ".gif", ".heic", ".avif", ".jfif"};
  FolderListing listing;
  for (std::string& name : visible_entries(folder)) {
    const fs::path path = folder / name;
    const std::string extension = lower_case(path.extension());
    std::error_code broken; // A link that leads nowhere counts as a file, and is named later.
    const fs::file_status status = fs::status(path, broken);
    if (fs::is_directory(status)) {
      listing.folders.push_back(std::move(name));
    } else if (decoded.contains(extension) && !fs::is_other(status)) {
      listing.images.push_back(std::move(name));
    } else if (others.contains(extension)) {
      listing.other_formats.push_back(std::move(name));
    }
  }
  return listing;
}

/// Visits a folder and all below it, until `visit` returns false. Links are followed, unless they
/// lead back to a folder that they are in.
bool walk_folders(const fs::path& folder,
                  const std::function<bool(const fs::path&, FolderListing&)>& visit,
                  std::vector<fs::path> above) {
  if (std::ranges::any_of(above,
                          [&](const fs::path& one) { return fs::equivalent(one, folder); })) {
    return true;
  }
  above.push_back(folder);
  FolderListing listing = list_folder(folder);
  return visit(folder, listing) && std::ranges::all_of(listing.folders, [&](const auto& name) {
           return walk_folders(folder / name, visit, above);
         });
}

class ClassLister {
public:
  explicit ClassLister(const fs::path& root) : root_(root), top_(list_folder(root)) {}

  ClassFolders run() && {
    find_split_folders();
    const fs::path train = split_folder(SplitName::train);
    const bool has_splits = !train.empty() && is_training_set(train);
    const fs::path tree = has_splits ? train : root_;
    classes_ = has_splits ? list_folder(train).folders : top_.folders;
    if (classes_.size() < 2 || (!has_splits && splits_.size() == classes_.size())) {
      Location(tree).fail("expected a folder of images for each of two or more classes, here or "
                          "in train/, as in train/cat/1.jpg.");
    }
    found_.classes = std::ssize(classes_);
    found_.train = files_below(tree, true);
    for (const SplitName name : {SplitName::validation, SplitName::test}) {
      if (const fs::path test = split_folder(name); has_splits && !test.empty()) {
        take_as_test_set(test);
      }
    }
    if (!left_out_.empty()) {
      found_.notes.push_back(fmt::format(
          "only JPEG and PNG files in class folders are read. Left out: {}{}.",
          fs::path(left_out_[0]).lexically_relative(root_).string(),
          left_out_.size() > 1 ? fmt::format(" and {} more", left_out_.size() - 1) : ""));
    }
    return std::move(found_);
  }

private:
  /// train/ and its like. With other words, as in training_set/, it needs a test folder to match.
  void find_split_folders() {
    std::map<Names, std::map<SplitName, std::string>> families;
    for (const std::string& name : top_.folders) {
      if (const auto [split, rest] = split_and_rest(name); split != SplitName::none) {
        families[rest].emplace(split, name);
      }
    }
    const auto found = std::ranges::find_if(families, [](const auto& family) {
      return family.second.contains(SplitName::train) &&
             (family.first.empty() || family.second.size() > 1);
    });
    if (found != families.end()) {
      splits_ = found->second;
    }
  }

  fs::path split_folder(SplitName split) const {
    return splits_.contains(split) ? root_ / splits_.at(split) : fs::path();
  }

  /// And not a class of pictures of trains.
  bool is_training_set(const fs::path& train) const {
    const FolderListing listing = list_folder(train);
    return !listing.folders.empty() &&
           (listing.images.size() < listing.folders.size() || splits_.size() > 1);
  }

  void take_as_test_set(const fs::path& folder) {
    const std::string name = folder.filename();
    const Names folders = list_folder(folder).folders;
    const auto is_class = [&](const auto& one) {
      return std::ranges::binary_search(classes_, one);
    };
    if (!found_.test.files.empty()) {
      found_.notes.push_back(name + "/ is not used: the validation folder is the test set.");
    } else if (std::ranges::none_of(folders, is_class)) {
      found_.notes.push_back(name + "/ is not used: it has no folder of a training class.");
    } else {
      found_.test = files_below(folder, false);
    }
  }

  void leave_out(const fs::path& folder, const Names& names) {
    std::ranges::transform(names, std::back_inserter(left_out_),
                           [&](const std::string& name) { return (folder / name).string(); });
  }

  /// A test set may lack classes. An empty class in the training set would shift the later ones'
  /// numbers, whether it was counted or not.
  LabelledFiles files_below(const fs::path& tree, bool trains) {
    LabelledFiles all;
    const FolderListing listing = list_folder(tree);
    leave_out(tree, listing.images);
    for (const std::string& name : listing.folders) {
      std::map<std::string, Names> images; // Sorted by their folder's path as text.
      const auto collect = [&](const fs::path& folder, FolderListing& inside) {
        images[folder] = std::move(inside.images);
        leave_out(folder, inside.other_formats);
        return true;
      };
      walk_folders(tree / name, collect, {tree});
      const std::size_t before = all.files.size();
      for (const auto& entry : images) {
        std::ranges::transform(entry.second, std::back_inserter(all.files), [&](const auto& file) {
          return fmt::format("{}/{}", entry.first, file);
        });
      }
      const auto place = std::ranges::lower_bound(classes_, name);
      if (trains && all.files.size() == before) {
        Location(tree / name)
            .fail("this class has no JPEG or PNG file. If it is no class, move it.");
      }
      if ((place == classes_.end() || *place != name) && all.files.size() > before) {
        Location(tree / name)
            .fail("the training set has no such class." + suggestion(name, classes_));
      }
      all.labels.resize(all.files.size(), static_cast<std::int32_t>(place - classes_.begin()));
    }
    return all;
  }

  fs::path root_;
  FolderListing top_;
  std::map<SplitName, std::string> splits_;
  Names classes_;
  Names left_out_;
  ClassFolders found_;
};

} // namespace

bool holds_class_folders(const fs::path& root) {
  return !walk_folders(root,
                       [&](const fs::path& folder, const FolderListing& listing) {
                         return folder == root || listing.images.empty();
                       },
                       {});
}

ClassFolders list_class_folders(const fs::path& root) { return ClassLister(root).run(); }

} // namespace bh::host
