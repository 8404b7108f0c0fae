#include "data/stored_array.hpp"

#include <bench_host/numeric.hpp>

#include <cstring>
#include <numeric>

namespace bh::host {
namespace {

template <class T> void widen(const std::uint8_t* raw, std::span<double> values) {
  for (double& value : values) {
    T stored;
    std::memcpy(static_cast<void*>(&stored), raw, sizeof stored);
    value = convert<double>(stored);
    raw += sizeof stored;
  }
}

template <class T8, class T16, class T32, class T64> auto widener_of(std::int64_t bytes) {
  return bytes == 1 ? widen<T8> : bytes == 2 ? widen<T16> : bytes == 4 ? widen<T32> : widen<T64>;
}

auto widener_of(const ElementType& type) {
  using namespace std;
  return type.kind == 'f'   ? widener_of<Half, Half, float, double>(type.bytes)
         : type.kind == 'i' ? widener_of<int8_t, int16_t, int32_t, int64_t>(type.bytes)
                            : widener_of<uint8_t, uint16_t, uint32_t, uint64_t>(type.bytes);
}

/// Where each element of the first record lies, in row-major order, if the first axis is fastest.
std::vector<std::int64_t> column_major_places(const std::vector<std::int64_t>& dims) {
  std::vector<std::int64_t> places{0};
  std::int64_t stride = 1;
  for (std::size_t axis = 1; axis < dims.size(); ++axis) {
    stride *= dims[axis - 1];
    std::vector<std::int64_t> finer(places.size() * dims[axis]);
    for (std::int64_t i = 0; i < std::ssize(finer); ++i) {
      finer[i] = places[i / dims[axis]] + i % dims[axis] * stride;
    }
    places = std::move(finer);
  }
  return places;
}

} // namespace

std::int64_t StoredArray::record_elements() const {
  return std::accumulate(dims.begin(), dims.end(), std::int64_t{1}, std::multiplies()) / count();
}

std::int64_t StoredArray::checked_bytes() const {
  const double size = std::accumulate(dims.begin(), dims.end(), 1.0, std::multiplies<double>());
  if (std::ranges::any_of(dims, [](std::int64_t dim) { return dim < 1; })) {
    where.fail("the array is empty.");
  }
  if (size > 0x1p48 || size / static_cast<double>(count()) > 0x1p30) {
    where.fail("by its header, it has more than 2^48 values, or more than 2^30 in one record.");
  }
  return static_cast<std::int64_t>(size) * type.bytes;
}

void StoredArray::for_each_piece(
    const std::function<void(std::int64_t, std::span<const double>)>& visit) const {
  const std::int64_t elements = record_elements();
  const std::int64_t at_once = std::max<std::int64_t>((1 << 18) / elements, 1);
  const auto places = column_major ? column_major_places(dims) : std::vector<std::int64_t>();
  std::vector<std::uint8_t> raw;
  std::vector<double> values;
  for (std::int64_t first = 0; first < count(); first += at_once) {
    const std::int64_t records = std::min(at_once, count() - first);
    values.resize(records * elements);
    raw.resize(values.size() * type.bytes);
    if (!column_major) {
      bytes.read(first * elements * type.bytes, raw.size(), raw.data());
    }
    for (std::int64_t i = 0; i < std::ssize(places); ++i) {
      for (std::int64_t n = 0; n < records; ++n) {
        std::copy_n(&bytes[(places[i] + first + n) * type.bytes], type.bytes,
                    &raw[(n * elements + i) * type.bytes]);
      }
    }
    for (auto at = raw.begin(); type.big_endian && at != raw.end(); at += type.bytes) {
      std::reverse(at, at + type.bytes);
    }
    widener_of(type)(raw.data(), values);
    visit(first, values);
  }
}

} // namespace bh::host
