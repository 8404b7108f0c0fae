#include "step/device_split.hpp"

namespace bh::host {

std::vector<SharedBytes> arrays_of(const Split& split) {
  const std::string_view labels = bytes_of(split.labels);
  std::vector<SharedBytes> arrays{
      split.images, SharedBytes(std::vector<std::uint8_t>(labels.begin(), labels.end()))};
  std::ranges::transform(split.columns, std::back_inserter(arrays), &DataColumn::bytes);
  return arrays;
}

DeviceSplit::DeviceSplit(const Device& device, const Split& split, std::int64_t samples)
    : count(samples) {
  const auto allocate = [&](std::uint64_t sample_bytes) {
    bytes += sample_bytes * count;
    return arrays
        .emplace_back(sample_bytes * count > 0 ? device.allocate(sample_bytes * count) : Buffer())
        .get();
  };
  allocate(split.images.size() / std::max<std::int64_t>(split.count(), 1));
  allocate(sizeof(std::int32_t));
  for (const DataColumn& column : split.columns) {
    columns.emplace_back(column.view(count)).data = allocate(column.sample_bytes());
  }
}

void DeviceSplit::fill(const Device& device, const Split& split) const {
  constexpr std::size_t piece_bytes = 16 << 20;
  const std::vector<SharedBytes> sources = arrays_of(split);
  std::vector<std::uint8_t> piece;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const SharedBytes& source = sources[i];
    if (source.file_start() == nullptr && !source.empty()) {
      device.copy_now(arrays[i].get(), source.data(), source.size());
      continue;
    }
    for (std::size_t at = 0; at < source.size(); at += piece_bytes) {
      piece.resize(std::min(piece_bytes, source.size() - at));
      source.read(at, piece.size(), piece.data());
      device.copy_now(offset_by(arrays[i].get(), at), piece.data(), piece.size());
    }
  }
}

} // namespace bh::host
