#include "data/data_file.hpp"
#include "data/formats.hpp"
#include "data/pickle.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t image_bytes = 3072; // The red, green and blue planes.
constexpr std::int64_t test_records = 10'000;
constexpr std::int64_t train_records = 50'000;

/// The test set comes last. `suffix` is ".bin" for the binary version, and empty for Python's.
Names part_names(std::int64_t classes, const std::string& suffix = "") {
  Names names = classes == 100 ? Names{"train", "test"}
                               : Names{"data_batch_1", "data_batch_2", "data_batch_3",
                                       "data_batch_4", "data_batch_5", "test_batch"};
  std::ranges::for_each(names, [&](std::string& name) { name += suffix; });
  return names;
}

struct CifarPart {
  std::vector<std::uint8_t> images;
  std::vector<std::int32_t> labels;
};

/// Reads the records of one file.
class PartReader {
public:
  PartReader(const fs::path& file, std::int64_t classes)
      : where_(file), classes_(classes),
        records_(file.filename().string().starts_with("train") ? train_records : test_records),
        binary_(file.extension() == ".bin") {}

  CifarPart read(const std::string& bytes) && {
    binary_ ? read_binary(bytes) : read_python(bytes);
    return std::move(split_);
  }

private:
  /// A record is a label byte, for CIFAR-100 a coarse and then a fine one, and the image.
  void read_binary(const std::string& bytes) {
    const std::int64_t record_bytes = image_bytes + (classes_ == 100 ? 2 : 1);
    if (std::ssize(bytes) < records_ * record_bytes) {
      where_.fail(fmt::format("the file ends in record {} of {}. Download it again.",
                              std::ssize(bytes) / record_bytes + 1, records_));
    }
    if (std::ssize(bytes) > records_ * record_bytes) {
      where_.fail(fmt::format("the file holds more than {} records.", records_));
    }
    split_.images.reserve(records_ * image_bytes);
    for (std::int64_t record = 1; record <= records_; ++record) {
      const auto* image =
          reinterpret_cast<const std::uint8_t*>(&bytes[record * record_bytes - image_bytes]);
      add_label(image[-1]);
      split_.images.insert(split_.images.end(), image, image + image_bytes);
    }
  }

  /// The file is a dict. NumPy's state for an array is (version, shape, type, column-major, bytes).
  void read_python(const std::string& bytes) {
    const Pickle pickle(bytes, where_);
    const Pickled* data = pickle.root().find("data");
    const Pickled* labels = pickle.root().find(classes_ == 100 ? "fine_labels" : "labels");
    if (data == nullptr || labels == nullptr || std::ssize(labels->items) != records_) {
      where_.fail(
          fmt::format("this is not a batch of CIFAR-{} with {} labels.", classes_, records_));
    }
    const Pickled& state = (*data)[2];
    const std::string_view pixels = state[4].text;
    if (state[1][0].number != records_ || state[2][1][0].text != "u1" ||
        std::ssize(pixels) != records_ * image_bytes) {
      where_.fail(fmt::format("its data is not an array of {} x {} bytes.", records_, image_bytes));
    }
    for (const Pickled* label : labels->items) {
      add_label(label->kind == Pickled::Kind::number ? label->number : -1);
    }
    split_.images.assign(pixels.begin(), pixels.end());
    if (state[3].number != 0) {
      for (std::int64_t i = 0; i < std::ssize(pixels); ++i) {
        split_.images[i] = pixels[i % image_bytes * records_ + i / image_bytes];
      }
    }
  }

  void add_label(std::int64_t label) {
    if (label < 0 || label >= classes_) {
      where_.fail(fmt::format("record {} has the label {}; CIFAR-{}'s are 0 to {}.",
                              split_.labels.size() + 1, label, classes_, classes_ - 1));
    }
    split_.labels.push_back(static_cast<std::int32_t>(label));
  }

  Location where_;
  std::int64_t classes_;
  std::int64_t records_;
  bool binary_;
  CifarPart split_;
};

bool holds_any(const fs::path& folder, const Names& names) {
  return std::ranges::any_of(names, [&](const std::string& name) {
    std::error_code unreadable;
    return fs::is_regular_file(folder / name, unreadable);
  });
}

/// The keys are file names without ".bin".
std::map<std::string, CifarPart> read_parts(const fs::path& source, std::int64_t classes) {
  std::map<std::string, CifarPart> parts;
  const auto add = [&](const std::string& name, const std::string& bytes) {
    parts[fs::path(name).stem()] = PartReader(source / name, classes).read(bytes);
  };
  Names names = cifar_binary_files(classes);
  if (fs::is_directory(source)) {
    for (const std::string& name : holds_any(source, names) ? names : part_names(classes)) {
      add(name, DataFile(source / name).read(most_file_bytes / 8));
    }
  } else {
    std::ranges::copy(part_names(classes), std::back_inserter(names));
    read_tar(source, names, add);
  }
  return parts;
}

} // namespace

Names cifar_binary_files(std::int64_t classes) { return part_names(classes, ".bin"); }

bool holds_cifar(const fs::path& source, std::int64_t classes) {
  std::error_code unreadable;
  return fs::is_regular_file(source, unreadable) ||
         holds_any(source, cifar_binary_files(classes)) || holds_any(source, part_names(classes));
}

Dataset read_cifar(const fs::path& source, std::int64_t classes) {
  std::map<std::string, CifarPart> parts = read_parts(source, classes);
  CifarPart train;
  CifarPart test;
  train.images.reserve(train_records * image_bytes);
  for (const std::string& name : part_names(classes)) {
    const auto part = parts.extract(name);
    if (part.empty()) {
      Location(source).fail(
          fmt::format("this archive has no {}, so it is not CIFAR-{}.", name, classes));
    }
    CifarPart& split = name.starts_with("test") ? test : train;
    split.images.insert(split.images.end(), part.mapped().images.begin(),
                        part.mapped().images.end());
    split.labels.insert(split.labels.end(), part.mapped().labels.begin(),
                        part.mapped().labels.end());
  }
  return {cifar_image,
          classes,
          {},
          {},
          {SharedBytes(std::move(train.images)), train.labels},
          {SharedBytes(std::move(test.images)), test.labels}};
}

} // namespace bh::host
