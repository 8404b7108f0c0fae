#include "data/npy.hpp"

#include "base/files.hpp"
#include "data/stored_array.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <sstream>

namespace bh::host {
namespace {

/// The magic string, and the version that is written.
constexpr std::string_view npy_start("\x93NUMPY\x01\x00", 8);

/// The header is a Python dict. This gives its text from the value of `key` on.
std::string_view header_entry(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  return header.substr(std::min(header.find_first_not_of(": ", colon), header.size()));
}

/// `text` starts with such as '<f4', in its quotes.
ElementType npy_element_type(std::string_view text, const Location& where) {
  static const Names known{"f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"};
  if (text.size() < 5 || text[4] != text[0] || std::ranges::count(known, text.substr(2, 2)) == 0) {
    where.fail("expected floats, integers or booleans, not text, objects or complex numbers.");
  }
  return {text[2], text[3] - '0', text[1] == '>'};
}

} // namespace

StoredArray parse_npy(const SharedBytes& file, const Location& where) {
  if (file.size() < npy_start.size() + 4 || !file.text().starts_with(npy_start.substr(0, 6))) {
    where.fail("this is not a file that numpy.save wrote.");
  }
  const std::size_t length_bytes = file[6] == 1 ? 2 : 4;
  std::uint32_t length = 0;
  file.read(npy_start.size(), length_bytes, &length);
  const SharedBytes rest = file.slice(npy_start.size() + length_bytes);
  const std::string_view header = rest.text().substr(0, length);
  const std::string_view shape = header_entry(header, "shape");
  if (header.size() < length || !shape.starts_with('(')) {
    where.fail("its header is damaged.");
  }
  StoredArray array{where,
                    {},
                    npy_element_type(header_entry(header, "descr"), where),
                    header_entry(header, "fortran_order").starts_with("True"),
                    rest.slice(length)};
  std::istringstream sizes(std::string(shape.substr(1, shape.find(')'))));
  for (std::int64_t size = 0; sizes >> size; sizes.ignore(2, ',')) {
    array.dims.push_back(size);
  }
  if (array.checked_bytes() != std::ssize(array.bytes)) {
    where.fail("its size does not fit its shape.");
  }
  return array;
}

NpyArray read_npy(const std::filesystem::path& file) {
  const StoredArray stored = parse_npy(SharedBytes(file), {file.string()});
  NpyArray array{stored.dims, {}};
  stored.for_each_piece([&](std::int64_t, std::span<const double> values) {
    std::ranges::transform(values, std::back_inserter(array.values), [&](double value) {
      if (std::isinf(static_cast<float>(value)) && !std::isinf(value)) {
        stored.where.fail("it holds values beyond the range of float32.");
      }
      return static_cast<float>(value);
    });
  });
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
