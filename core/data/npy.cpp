#include "data/npy.hpp"

#include "base/replace_file.hpp"
#include "base/value.hpp"

#include <bench_host/numeric.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <sstream>

namespace bh::host {
namespace {

constexpr std::string_view npy_start("\x93NUMPY\x01\x00", 8);

struct ElementType {
  const char* descriptor;
  std::size_t bytes;
  std::vector<float> (*read)(std::istream&, std::size_t count, const Location& where);
};

template <class T> constexpr ElementType element_type(const char* descriptor) {
  return {descriptor, sizeof(T),
          [](std::istream& stream, std::size_t count, const Location& where) {
            std::vector<T> stored(count);
            stream.read(reinterpret_cast<char*>(stored.data()),
                        static_cast<std::streamsize>(count * sizeof(T)));
            std::vector<float> values(count);
            std::ranges::transform(stored, values.begin(), [&](T value) {
              const auto narrowed = static_cast<float>(value);
              if (std::isinf(narrowed) && !std::isinf(static_cast<double>(value))) {
                where.fail("it holds values beyond the range of float32.");
              }
              return narrowed;
            });
            return values;
          }};
}

constexpr std::array element_types{
    element_type<float>("'<f4'"),        element_type<double>("'<f8'"),
    element_type<Half>("'<f2'"),         element_type<std::int64_t>("'<i8'"),
    element_type<std::int32_t>("'<i4'"), element_type<std::int8_t>("'|i1'"),
    element_type<std::uint8_t>("'|u1'"), element_type<std::uint8_t>("'|b1'")};

} // namespace

NpyArray read_npy(const std::filesystem::path& file) {
  const Location where{file.string()};
  std::ifstream stream(file, std::ios::binary);
  std::string header(npy_start.size() + 2, '\0');
  if (!stream.read(header.data(), std::ssize(header)) || !header.starts_with(npy_start)) {
    where.fail(stream.is_open() ? "this is not a file that numpy.save wrote." : "cannot read it.");
  }
  header.resize(static_cast<unsigned char>(header[8]) +
                256 * static_cast<unsigned char>(header[9]));
  stream.read(header.data(), std::ssize(header));
  const std::size_t open = header.find('(');
  const auto* type = std::ranges::find_if(element_types, [&](const ElementType& one) {
    return header.find(one.descriptor) != std::string::npos;
  });
  if (type == element_types.end() || header.find("False") == std::string::npos ||
      open == std::string::npos) {
    where.fail("expected floats, integers or booleans in C order, as "
               "numpy.ascontiguousarray(x, numpy.float32) gives.");
  }
  std::istringstream text(header.substr(open + 1));
  NpyArray array;
  double count = 1;
  for (std::int64_t size = 0; text >> size; text.ignore()) {
    if (size < 1) {
      where.fail("the array is empty.");
    }
    count *= static_cast<double>(array.dims.emplace_back(size));
  }
  if (!stream || count * static_cast<double>(type->bytes) !=
                     static_cast<double>(std::filesystem::file_size(file) - stream.tellg())) {
    where.fail("its size does not fit its shape.");
  }
  array.values = type->read(stream, static_cast<std::size_t>(count), where);
  return array;
}

void write_npy(const NpyArray& array, const std::filesystem::path& file) {
  const std::string header =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}{})}}",
                  fmt::join(array.dims, ", "), array.dims.size() == 1 ? "," : "");
  // The values then start at a multiple of 64.
  const std::size_t size = (header.size() + 10) / 64 * 64 + 54;
  std::string bytes = fmt::format("{}{:c}{:c}{:<{}}\n", npy_start, static_cast<char>(size % 256),
                                  static_cast<char>(size / 256), header, size - 1);
  bytes.append(reinterpret_cast<const char*>(array.values.data()),
               array.values.size() * sizeof(float));
  replace_file(file, bytes);
}

} // namespace bh::host
