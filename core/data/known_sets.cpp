#include "data/known_sets.hpp"

#include "data/formats.hpp"

#include <bench_host/folders.hpp>

#include <functional>
#include <numeric>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

std::vector<Download> idx_downloads(const std::array<const char*, 4>& sums) {
  return {{"train-images-idx3-ubyte.gz", sums[0]},
          {"train-labels-idx1-ubyte.gz", sums[1]},
          {"t10k-images-idx3-ubyte.gz", sums[2]},
          {"t10k-labels-idx1-ubyte.gz", sums[3]}};
}

bool holds(const KnownSet& set, const fs::path& source) {
  return set.format == KnownSet::Format::cifar ? holds_cifar(source, set.classes)
                                               : holds_idx(source);
}

/// Each channel's mean and deviation over the training set.
void measure_channels(Dataset& data) {
  const std::int64_t plane = data.image.h * data.image.w;
  const auto count = static_cast<double>(data.train.count() * plane);
  for (std::int64_t c = 0; c < data.image.c; ++c) {
    std::uint64_t sum = 0;
    std::uint64_t squares = 0;
    for (std::int64_t image = 0; image < data.train.count(); ++image) {
      const std::uint8_t* pixels = &data.train.images[(image * data.image.c + c) * plane];
      sum = std::accumulate(pixels, pixels + plane, sum);
      squares = std::inner_product(pixels, pixels + plane, pixels, squares);
    }
    const double mean = static_cast<double>(sum) / count;
    data.mean.push_back(mean / 255);
    // At least 1/255, so that a constant channel is not divided by zero.
    data.deviation.push_back(
        std::sqrt(std::max(static_cast<double>(squares) / count - mean * mean, 1.0)) / 255);
  }
}

} // namespace

std::string KnownSet::advice() const {
  return downloads.empty() ? "Give the folder of its four files as the data's path."
                           : "To get it: bench-host data fetch " + name;
}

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
                      "bef4ecab320f06d8554ea6380940ec79", "bb300cfdad3c16e7a12a480ee83cd310"})},
      {"idx", "An IDX data set", idx, {}, 0, {}}};
  return sets;
}

const KnownSet* known_set(const std::string& name) {
  const auto found = std::ranges::find(known_sets(), name, &KnownSet::name);
  return found != known_sets().end() ? &*found : nullptr;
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
  Dataset data = set.format == KnownSet::Format::cifar ? read_cifar(source, set.classes)
                                                       : read_idx(source, set.classes);
  if (set.classes != 0 && data.image != set.image) {
    Location(source).fail("these images do not have the size of " + set.title +
                          "'s. For another set, use the name idx.");
  }
  if (set.name == "cifar10") { // The constants of kuangliu/pytorch-cifar, which amp_cifar follows.
    data.mean = {0.4914, 0.4822, 0.4465};
    data.deviation = {0.2023, 0.1994, 0.2010};
  } else {
    measure_channels(data);
  }
  return data;
}

} // namespace bh::host
