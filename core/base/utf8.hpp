// A file's name is any bytes, but JSON and the reports must be UTF-8.
#pragma once

#include <string>
#include <string_view>

namespace bh::host {

/// For readers: U+FFFD stands for each byte that is not UTF-8.
std::string valid_utf8(std::string_view bytes);

/// Valid UTF-8 that loses nothing. Each byte that is not UTF-8 becomes the private-use character
/// U+EF00 plus the byte, and so does each byte of a character from U+EF80 to U+EFFF.
std::string escape_bytes(std::string_view bytes);
std::string unescape_bytes(std::string_view text);

} // namespace bh::host
