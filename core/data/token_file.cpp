#include "data/token_file.hpp"

#include <fmt/format.h>

#include <array>
#include <map>

namespace bh::host {
namespace {

/// llm.c's header is 256 int32: a magic number, a version and the count of tokens.
constexpr std::size_t llm_c_header_bytes = 1024;
constexpr std::int32_t llm_c_uint16 = 20240520;
constexpr std::int32_t llm_c_uint32 = 20240801;

/// Ids of a wider type, read as uint16, would pass as tokens with zeros between them.
std::int64_t guess_token_bytes(const SharedBytes& file, const Location& where) {
  const SharedBytes start = file.slice(0, 1 << 14);
  const auto is_text = [](std::uint8_t byte) { return byte >= ' ' || std::isspace(byte) != 0; };
  if (start.size() >= 64 && std::ranges::all_of(start.slice(0, 4096), is_text)) {
    where.fail("this is text, not token ids. Tokenise it, or give the data \"dtype: uint8\" to "
               "take each byte as a token.");
  }
  std::array<std::uint8_t, 8> bits{}; // All that are set, in each byte of eight.
  for (std::size_t i = 0; i < start.size(); ++i) {
    bits[i % 8] |= start[i];
  }
  if (file.size() % 8 == 0 && (bits[3] | bits[4] | bits[5] | bits[6] | bits[7]) == 0) {
    return 8;
  }
  const int second = bits[1] | bits[5];
  const int third = bits[2] | bits[6];
  const bool below_a_million = (bits[3] | bits[7]) == 0 && third < 16;
  return file.size() % 4 == 0 && below_a_million && (third == 0 || second != 0) ? 4 : 2;
}

} // namespace

StoredArray read_token_file(const std::filesystem::path& file, const std::string& dtype) {
  const Location where(file);
  SharedBytes bytes(file);
  if (bytes.text().starts_with("\x93NUMPY")) {
    StoredArray array = parse_npy(bytes, where);
    if (array.dims.size() != 1 || array.type.kind == 'f') {
      where.fail("expected token ids: whole numbers, along one axis.");
    }
    return array;
  }
  std::array<std::int32_t, 3> header{};
  bytes.read(0, std::min(sizeof header, bytes.size()), header.data());
  if (header[0] == llm_c_uint16 || header[0] == llm_c_uint32) {
    const std::int64_t width = header[0] == llm_c_uint16 ? 2 : 4;
    bytes = bytes.slice(llm_c_header_bytes);
    if (std::ssize(bytes) != header[2] * width) {
      where.fail(fmt::format("its llm.c header counts {} tokens, but {} follow.", header[2],
                             std::ssize(bytes) / width));
    }
    return {where, {header[2]}, {'u', width}, false, bytes};
  }
  static const std::map<std::string, ElementType> types{{"uint8", {'u', 1}},
                                                        {"uint16", {'u', 2}},
                                                        {"uint32", {'u', 4}},
                                                        {"int32", {'i', 4}},
                                                        {"int64", {'i', 8}}};
  const ElementType type =
      dtype.empty() ? ElementType{'u', guess_token_bytes(bytes, where)} : types.at(dtype);
  if (std::ssize(bytes) % type.bytes != 0) {
    where.fail(fmt::format("its {} bytes are no whole number of {}-byte tokens.", bytes.size(),
                           type.bytes));
  }
  return {where, {std::ssize(bytes) / type.bytes}, type, false, bytes};
}

} // namespace bh::host
