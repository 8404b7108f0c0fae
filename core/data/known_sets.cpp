#include "data/known_sets.hpp"

#include "data/formats.hpp"
#include "data/set_source.hpp"

#include <bench_host/folders.hpp>

#include <functional>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

std::vector<Download> idx_downloads(const std::array<const char*, 4>& sums) {
  return {{"train-images-idx3-ubyte.gz", sums[0]},
          {"train-labels-idx1-ubyte.gz", sums[1]},
          {"t10k-images-idx3-ubyte.gz", sums[2]},
          {"t10k-labels-idx1-ubyte.gz", sums[3]}};
}

bool holds_mnist_files(const fs::path& folder) {
  std::error_code unreadable;
  return std::ranges::any_of(fs::directory_iterator(folder, unreadable), [](const auto& entry) {
    const std::string name = entry.path().filename();
    return name.starts_with("train-images") || name.starts_with("t10k-images");
  });
}

bool holds(const KnownSet& set, const fs::path& source) {
  return set.format == KnownSet::Format::cifar ? holds_cifar(source, set.classes)
                                               : holds_mnist_files(source);
}

/// These sets are small, and are packed in memory.
Dataset read_mnist_files(const KnownSet& set, const fs::path& folder) {
  const Shape& image = set.image;
  Dataset data = pack_in_memory(
      find_arrays({"idx", folder, Input::Type::image, {image.c, image.h, image.w}}, set.classes));
  if (data.image != image || data.train.images.empty()) {
    Location(folder).fail("these images do not have the size of " + set.title +
                          "'s. For another set, use the name idx.");
  }
  return data;
}

} // namespace

std::string KnownSet::advice() const { return "To get it: bench-host data fetch " + name; }

const std::vector<KnownSet>& known_sets() {
  using enum KnownSet::Format;
  static const std::vector<KnownSet> sets{
      {"cifar10",
       "CIFAR-10",
       cifar,
       cifar_image,
       10,
       {"cifar-10-batches-bin", "cifar-10-batches-py", "cifar-10-binary.tar.gz",
        "cifar-10-python.tar.gz"},
       "https://www.cs.toronto.edu/~kriz",
       {{"cifar-10-binary.tar.gz", "c32a1d4ab5d03f1284b67883e8d87530"}}},
      {"cifar100",
       "CIFAR-100",
       cifar,
       cifar_image,
       100,
       {"cifar-100-binary", "cifar-100-python", "cifar-100-binary.tar.gz",
        "cifar-100-python.tar.gz"},
       "https://www.cs.toronto.edu/~kriz",
       {{"cifar-100-binary.tar.gz", "03b5dce01913d631647c71ecec9e9cb8"}}},
      {"mnist",
       "MNIST",
       idx,
       {1, 1, 28, 28},
       10,
       {"mnist", "MNIST/raw"},
       "https://ossci-datasets.s3.amazonaws.com/mnist",
       idx_downloads({"f68b3c2dcbeaaa9fbdd348bbdeb94873", "d53e105ee54ea40749a09fcbcd1e9432",
                      "9fb629c4189551a2d022fa330f9573f3", "ec29112dd5afa0611ce80d1b7f02629c"})},
      {"fashion_mnist",
       "Fashion-MNIST",
       idx,
       {1, 1, 28, 28},
       10,
       {"fashion-mnist", "FashionMNIST/raw"},
       "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
       idx_downloads({"8d4fb7e6c68d591d4c3dfef9ec88bf0d", "25c81989df183df01b3e8a0aad5dffbe",
                      "bef4ecab320f06d8554ea6380940ec79", "bb300cfdad3c16e7a12a480ee83cd310"})}};
  return sets;
}

const KnownSet* known_set(const std::string& name) {
  return find_by(known_sets(), name, &KnownSet::name);
}

std::optional<fs::path> find_dataset(const KnownSet& set, const fs::path& path) {
  std::vector<fs::path> candidates;
  for (const fs::path& root :
       path.empty() ? std::vector<fs::path>{"data", cache_folder("data"), "/usr/share/datasets"}
                    : std::vector{path}) {
    for (const std::string& place : root.empty() ? Names() : set.places) {
      candidates.push_back(root / place);
    }
    // All IDX sets have the same file names, so only a folder's name or the user tells them apart.
    if (!root.empty() && (!path.empty() || set.format == KnownSet::Format::cifar)) {
      candidates.push_back(root);
    }
  }
  const auto found = std::ranges::find_if(candidates, std::bind_front(holds, std::cref(set)));
  return found != candidates.end() ? std::optional(fs::absolute(*found)) : std::nullopt;
}

Dataset read_dataset(const KnownSet& set, const fs::path& source) {
  if (set.format == KnownSet::Format::idx) {
    return read_mnist_files(set, source);
  }
  Dataset data = read_cifar(source, set.classes);
  if (set.name == "cifar10") { // The constants of kuangliu/pytorch-cifar, which amp_cifar follows.
    data.mean = {0.4914, 0.4822, 0.4465};
    data.deviation = {0.2023, 0.1994, 0.2010};
  } else {
    ChannelSums sums;
    sums.add(data.image, data.train.images.text());
    data.mean = sums.mean();
    data.deviation = sums.deviation();
  }
  return data;
}

} // namespace bh::host
