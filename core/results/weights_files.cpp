#include "results/weights_files.hpp"

#include "base/files.hpp"
#include "results/folder.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

fs::path pending_weights(const fs::path& stem, std::int64_t seed) {
  return fmt::format("{}{}.safetensors.pending", stem.string(), seed);
}

} // namespace

fs::path weights_stem(const fs::path& folder, std::size_t index) {
  return folder / fmt::format("weights/{}-seed", index + 1);
}

void write_pending_weights(const fs::path& stem, std::int64_t seed, std::string_view content) {
  fs::create_directories(stem.parent_path());
  replace_file(pending_weights(stem, seed), content);
}

void settle_weights(const fs::path& folder, std::size_t index, CellResult& cell) {
  if (cell.settings.find("save_weights") == nullptr) {
    return;
  }
  const fs::path stem = weights_stem("", index);
  for (SeedResult& seed : cell.seeds) {
    if (const fs::path pending = pending_weights(stem, seed.seed); cell.ok()) {
      seed.weights = fs::path(pending).replace_extension();
      fs::rename(folder / pending, folder / seed.weights);
    }
  }
  for (const std::string& name : weights_names(folder)) {
    if (name.starts_with(stem.string()) && !name.ends_with(".safetensors")) {
      fs::remove(folder / name);
    }
  }
}

void require_weights_outside(const fs::path& folder, const ResultsDocument& plan) {
  for (const std::string& name : weights_names(folder)) {
    for (const CellResult& cell : plan.cells) {
      const fs::path given = entry_of(entry_of(cell.settings, "weights"), "path").text;
      if (std::error_code absent; fs::equivalent(given, folder / name, absent)) {
        throw InputError(fmt::format(
            "the new results would replace {}, which they start from. Name another --out.",
            given.string()));
      }
    }
  }
}

Names weights_names(const fs::path& folder) {
  return files_matching(folder, "weights",
                        R"([1-9]\d*-seed\d+\.safetensors(\.pending(\.draft)?)?)");
}

} // namespace bh::host
