#include "scenario/fingerprint.hpp"

#include "results/json.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <fstream>
#include <set>

namespace bh::host {

std::string fingerprint_of(const std::vector<Cell>& cells) {
  uLong sum = 0;
  const auto add = [&](std::string_view bytes) {
    sum = crc32_z(sum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  };
  std::set<std::filesystem::path> models;
  for (const Cell& cell : cells) {
    add(cell.id + to_line(to_json(cell.settings)) + (cell.data_path.empty() ? "synthetic" : ""));
    models.insert(cell.settings.model.path);
  }
  std::string piece(1 << 16, 0);
  for (const std::filesystem::path& model : models) {
    for (std::ifstream file(model, std::ios::binary); file;) {
      add(std::string_view(piece).substr(0, file.read(piece.data(), std::ssize(piece)).gcount()));
    }
  }
  return fmt::format("{:08x}", sum);
}

} // namespace bh::host
