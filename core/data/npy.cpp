#include "data/npy.hpp"

#include "base/replace_file.hpp"
#include "base/value.hpp"

#include <fmt/format.h>

#include <fstream>
#include <sstream>

namespace bh::host {
namespace {

constexpr std::string_view npy_start("\x93NUMPY\x01\x00", 8);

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
  if (header.find("'<f4'") == std::string::npos || header.find("False") == std::string::npos ||
      open == std::string::npos) {
    where.fail("expected float32 in C order, as numpy.ascontiguousarray(x, numpy.float32) gives.");
  }
  std::istringstream text(header.substr(open + 1));
  std::vector<std::int64_t> sizes;
  double bytes = sizeof(float);
  for (std::int64_t size = 0; text >> size && size > 0; text.ignore()) {
    bytes *= static_cast<double>(sizes.emplace_back(size));
  }
  if (sizes.size() != 2 && sizes.size() != 4) {
    where.fail("expected the dimensions N, C, H and W.");
  }
  if (!stream || bytes != static_cast<double>(std::filesystem::file_size(file) - stream.tellg())) {
    where.fail("its size does not fit its shape.");
  }
  sizes.resize(4, 1);
  NpyArray array{{sizes[0], sizes[1], sizes[2], sizes[3]}, {}};
  array.values.resize(array.shape.elements());
  stream.read(reinterpret_cast<char*>(array.values.data()), static_cast<std::streamsize>(bytes));
  return array;
}

void write_npy(const NpyArray& array, const std::filesystem::path& file) {
  constexpr std::size_t header_size = 118; // The values then start at a multiple of 64.
  const Shape& s = array.shape;
  const std::string header =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}{})}}", s.n, s.c,
                  s.h * s.w > 1 ? fmt::format(", {}, {}", s.h, s.w) : "");
  std::string bytes = fmt::format("{}{:c}{:c}{:<{}}\n", npy_start, char{header_size}, '\0', header,
                                  header_size - 1);
  bytes.append(reinterpret_cast<const char*>(array.values.data()),
               array.values.size() * sizeof(float));
  replace_file(file, bytes);
}

} // namespace bh::host
