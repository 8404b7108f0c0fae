#include "base/utf8.hpp"

#include <boost/locale/utf.hpp>

#include <iterator>

namespace bh::host {
namespace {

namespace utf = boost::locale::utf;
using Utf8 = utf::utf_traits<char>;

constexpr utf::code_point escape_base = 0xEF00;

/// The character that `text` starts with, and its bytes. A malformed one has a single byte.
std::pair<utf::code_point, std::size_t> first_character(std::string_view text) {
  const char* end = text.data();
  const utf::code_point character = Utf8::decode(end, text.data() + text.size());
  return {character, utf::is_valid_codepoint(character) ? end - text.data() : 1};
}

bool is_escape(utf::code_point character) {
  return character >= escape_base + 0x80 && character <= escape_base + 0xFF;
}

std::string recoded(std::string_view bytes, bool escapes) {
  std::string text;
  while (!bytes.empty()) {
    const auto [character, count] = first_character(bytes);
    const bool stays = utf::is_valid_codepoint(character) && !(escapes && is_escape(character));
    const utf::code_point substitute =
        escapes ? escape_base + static_cast<unsigned char>(bytes[0]) : 0xFFFD;
    Utf8::encode(stays ? character : substitute, std::back_inserter(text));
    bytes.remove_prefix(stays ? count : 1);
  }
  return text;
}

} // namespace

std::string valid_utf8(std::string_view bytes) { return recoded(bytes, false); }

std::string escape_bytes(std::string_view bytes) { return recoded(bytes, true); }

std::string unescape_bytes(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    const auto [character, count] = first_character(text);
    if (is_escape(character)) {
      bytes += static_cast<char>(character - escape_base);
    } else {
      bytes += text.substr(0, count);
    }
    text.remove_prefix(count);
  }
  return bytes;
}

} // namespace bh::host
