// Plain text for a terminal.
#pragma once

#include <string>
#include <vector>

namespace bh::host {

using Row = std::vector<std::string>;

/// Replaces control characters, which a name or a plugin's message could steer a terminal with.
std::string printable(std::string text);

/// Lines of columns two spaces apart. The first `left` columns are flush left, the others flush
/// right. The last cell of a row that is shorter than the first runs on freely.
std::string columns(const std::vector<Row>& rows, std::size_t left);

} // namespace bh::host
