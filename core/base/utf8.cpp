#include "base/utf8.hpp"

namespace bh::host {
namespace {

unsigned byte_at(std::string_view text, std::size_t i) {
  return i < text.size() ? static_cast<unsigned char>(text[i]) : 0;
}

/// Of the character that `text` starts with; 0 if it is malformed, by Unicode's table 3-7.
std::size_t character_bytes(std::string_view text) {
  const unsigned lead = byte_at(text, 0);
  if (lead < 0xC2 || lead > 0xF4) {
    return lead < 0x80 ? 1 : 0;
  }
  const std::size_t count = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  const unsigned least = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const unsigned most = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  bool valid = byte_at(text, 1) >= least && byte_at(text, 1) <= most;
  for (std::size_t i = 2; i < count; ++i) {
    valid &= (byte_at(text, i) & 0xC0U) == 0x80;
  }
  return valid ? count : 0;
}

bool starts_with_escape(std::string_view text) {
  return (text.starts_with("\xEE\xBE") || text.starts_with("\xEE\xBF")) &&
         character_bytes(text) == 3;
}

std::string recoded(std::string_view bytes, bool escapes) {
  std::string text;
  while (!bytes.empty()) {
    const std::size_t count = escapes && starts_with_escape(bytes) ? 0 : character_bytes(bytes);
    const unsigned byte = byte_at(bytes, 0);
    if (count > 0) {
      text += bytes.substr(0, count);
    } else if (escapes) {
      text += {'\xEE', static_cast<char>(0xBCU | byte >> 6), static_cast<char>(byte & 0xBFU)};
    } else {
      text += "\xEF\xBF\xBD";
    }
    bytes.remove_prefix(count > 0 ? count : 1);
  }
  return text;
}

} // namespace

std::string valid_utf8(std::string_view bytes) { return recoded(bytes, false); }

std::string escape_bytes(std::string_view bytes) { return recoded(bytes, true); }

std::string unescape_bytes(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    const bool escaped = starts_with_escape(text);
    bytes +=
        escaped ? static_cast<char>(byte_at(text, 1) << 6 | (byte_at(text, 2) & 0x3FU)) : text[0];
    text.remove_prefix(escaped ? 3 : 1);
  }
  return bytes;
}

} // namespace bh::host
