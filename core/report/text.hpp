// Plain text for a terminal.
#pragma once

#include <string>
#include <vector>

namespace bh::host {

using Row = std::vector<std::string>;

/// Replaces control characters, which a name or a plugin's message could steer a terminal with.
std::string printable(std::string text);

/// Three or four significant digits, without an exponent.
std::string rounded(double x);

/// Lines of columns two spaces apart. The first `left` columns and the last `trailing` are flush
/// left, the others flush right. The last cell of a row that is shorter than the first runs on.
std::string columns(const std::vector<Row>& rows, std::size_t left, std::size_t trailing = 0);

} // namespace bh::host
