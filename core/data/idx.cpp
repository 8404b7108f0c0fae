// An IDX file is two zero bytes, a type, a rank, a big-endian size for each dimension, and the
// data.
#include "data/data_file.hpp"
#include "data/formats.hpp"

#include <boost/endian/conversion.hpp>
#include <fmt/format.h>

#include <optional>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

/// Finds the file for `contents`, such as "train-images". Returns the usual name if none exists.
fs::path file_for(const fs::path& folder, const std::string& contents, int rank) {
  for (const char* suffix : {"", ".gz"}) {
    for (const char separator : {'-', '.'}) {
      fs::path path = folder / fmt::format("{}{}idx{}-ubyte{}", contents, separator, rank, suffix);
      if (std::error_code unreadable; fs::is_regular_file(path, unreadable)) {
        return path;
      }
    }
  }
  return folder / fmt::format("{}-idx{}-ubyte.gz", contents, rank);
}

struct Array {
  Location where;
  std::vector<std::int64_t> sizes;
  std::string bytes;
};

Array read_array(const fs::path& folder, const std::string& contents, int rank) {
  DataFile file(file_for(folder, contents, rank));
  Array array{file.where(), {}, {}};
  const std::string header = file.read(4 + 4 * std::uint64_t(rank));
  if (std::ssize(header) < 4 + 4 * rank ||
      !header.starts_with(std::string{0, 0, 8, static_cast<char>(rank)})) {
    array.where.fail(
        fmt::format("this is not an IDX file of unsigned bytes in {} dimensions.", rank));
  }
  std::uint64_t count = 1;
  for (int dimension = 1; dimension <= rank; ++dimension) {
    const std::int64_t size = array.sizes.emplace_back(boost::endian::load_big_u32(
        reinterpret_cast<const unsigned char*>(&header[4UL * dimension])));
    count *= size;
    if (count == 0 || count > most_file_bytes || (dimension > 1 && size > 1 << 15)) {
      array.where.fail("by its header it is empty, larger than 2 GiB, or has a side above 32,768.");
    }
  }
  array.bytes = file.read(count + 1);
  if (array.bytes.size() < count) {
    array.where.fail(fmt::format("the file ends in record {} of {}. Download it again.",
                                 array.bytes.size() / (count / array.sizes[0]) + 1,
                                 array.sizes[0]));
  }
  if (array.bytes.size() > count) {
    array.where.fail(fmt::format("the file holds more than {} records.", array.sizes[0]));
  }
  return array;
}

/// The first call sets `image`, and the second checks that its images have that shape.
Split read_split(const fs::path& folder, const std::string& name, std::int64_t classes,
                 std::optional<Shape>& image) {
  const Array images = read_array(folder, name + "-images", 3);
  const Array labels = read_array(folder, name + "-labels", 1);
  const Shape shape{1, 1, images.sizes[1], images.sizes[2]};
  if (image.emplace(image.value_or(shape)) != shape) {
    images.where.fail("these images differ in size from the training set's.");
  }
  if (labels.sizes[0] != images.sizes[0]) {
    labels.where.fail(
        fmt::format("there are {} labels for {} images.", labels.sizes[0], images.sizes[0]));
  }
  Split split{{images.bytes.begin(), images.bytes.end()}, {}};
  for (const unsigned char label : labels.bytes) {
    if (classes != 0 && label >= classes) {
      labels.where.fail(fmt::format("record {} has the label {}; this set's are 0 to {}.",
                                    split.count() + 1, label, classes - 1));
    }
    split.labels.push_back(label);
  }
  return split;
}

} // namespace

bool holds_idx(const fs::path& folder) {
  std::error_code unreadable;
  return fs::exists(file_for(folder, "train-images", 3), unreadable) ||
         fs::exists(file_for(folder, "t10k-images", 3), unreadable);
}

Dataset read_idx(const fs::path& folder, std::int64_t classes) {
  Dataset data;
  std::optional<Shape> image;
  data.train = read_split(folder, "train", classes, image);
  data.test = read_split(folder, "t10k", classes, image);
  data.image = image.value();
  const std::int64_t largest =
      std::max({std::ranges::max(data.train.labels), std::ranges::max(data.test.labels), 1});
  data.classes = classes != 0 ? classes : largest + 1;
  return data;
}

} // namespace bh::host
