#include "data/dataset.hpp"
#include "input/value.hpp"

#include <fmt/format.h>

#include <cstring>
#include <fstream>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t records_per_file = 10'000;

/// A record is a label byte, then the red, green and blue planes.
void append_file(const fs::path& path, Split& split) {
  const Location where{path.string()};
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    where.fail(fmt::format("cannot read this part of CIFAR-10: {}.", std::strerror(errno)));
  }
  const std::int64_t image_bytes = cifar10_image.elements();
  const std::size_t start = split.images.size();
  split.images.resize(start + records_per_file * image_bytes);
  char* next = reinterpret_cast<char*>(&split.images[start]);
  for (std::int64_t record = 1; record <= records_per_file; ++record, next += image_bytes) {
    const int label = file.get();
    if (!file.read(next, image_bytes)) {
      where.fail(fmt::format("the file ends in record {} of {}. Download it again.", record,
                             records_per_file));
    }
    if (label >= cifar10_classes) {
      where.fail(fmt::format("record {} has the label {}; CIFAR-10's are 0 to 9.", record, label));
    }
    split.labels.push_back(label);
  }
  if (file.peek() != std::ifstream::traits_type::eof()) {
    where.fail(fmt::format("the file holds more than {} records.", records_per_file));
  }
}

} // namespace

std::optional<fs::path> find_cifar10(const fs::path& root) {
  for (const fs::path& folder : {root / "cifar-10-batches-bin", root}) {
    std::error_code unreadable;
    if (fs::exists(folder / "data_batch_1.bin", unreadable) ||
        fs::exists(folder / "test_batch.bin", unreadable)) {
      return fs::absolute(folder);
    }
  }
  return std::nullopt;
}

Dataset read_cifar10(const fs::path& folder) {
  // The constants of kuangliu/pytorch-cifar, whose recipe amp_cifar follows.
  Dataset data{
      cifar10_image, cifar10_classes, {0.4914, 0.4822, 0.4465}, {0.2023, 0.1994, 0.2010}, {}, {}};
  data.train.images.reserve(cifar10_train_count * cifar10_image.elements());
  for (int part = 1; part <= cifar10_train_count / records_per_file; ++part) {
    append_file(folder / fmt::format("data_batch_{}.bin", part), data.train);
  }
  append_file(folder / "test_batch.bin", data.test);
  return data;
}

} // namespace bh::host
