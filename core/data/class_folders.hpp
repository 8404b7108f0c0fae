// Finding images in a folder for each class, in the order of torchvision's ImageFolder.
#pragma once

#include "base/value.hpp"

namespace bh::host {

struct LabelledFiles {
  Names files;
  std::vector<std::int32_t> labels;
};

struct ClassFolders {
  std::int64_t classes = 0;
  LabelledFiles train;
  LabelledFiles test; ///< Empty if the folder has no test set.
  Names notes;
};

/// Whether there is a JPEG or PNG file anywhere below one of the folder's subfolders.
bool holds_class_folders(const std::filesystem::path& root);

/// `root` holds the classes, or train/ with them. Throws InputError for any other folder.
ClassFolders list_class_folders(const std::filesystem::path& root);

} // namespace bh::host
