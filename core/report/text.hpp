// Plain text for a terminal.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace bh::host {

using Row = std::vector<std::string>;

enum class Detail : std::uint8_t {
  summary, ///< What matters most, narrow enough for a terminal.
  whole
};

inline constexpr std::size_t line_width = 100;

/// Replaces control characters and bidirectional overrides, with which a name or a plugin's message
/// could corrupt a terminal's output, and bytes that are not UTF-8.
std::string printable(const std::string& raw);

/// In characters, of UTF-8.
std::size_t width_of(const std::string& text);
/// With "..." for its middle if it is wider than `width`.
std::string shortened(const std::string& text, std::size_t width);
/// Printable lines that fit. Those after the first start with `indent`.
std::string wrapped(const std::string& text, const std::string& indent = "  ");

/// Three or four significant digits, without an exponent.
std::string rounded(double x);
/// The same, but a whole number from 100 on.
std::string amount_text(double x);
/// "12.30 ms", or "4.200 us" below a tenth of a millisecond.
std::string step_time(double ms);
/// "1.21x".
std::string times(double ratio);
/// "12.3%" for 0.123.
std::string share_text(double share);
/// The change in time that a speed-up amounts to: "+25.0%" for 0.8.
std::string change_text(double speedup);
/// "40 s", "12 min" or "3.5 h".
std::string spoken_time(double seconds);
/// "a", "a and b", "a, b and c".
std::string listed(const Row& items);
/// "1 cell", "2 cells".
std::string counted(std::size_t count, const std::string& noun);

/// Gets a cell's row, column and text, and may wrap the text in escape codes that take no room.
using Painter = std::function<std::string(std::size_t, std::size_t, const std::string&)>;

/// Lines of columns two spaces apart. The first `left` columns and the last `trailing` are flush
/// left, the others flush right. The last cell of a row shorter than the first spans the rest.
std::string columns(const std::vector<Row>& rows, std::size_t left, std::size_t trailing = 0,
                    const Painter& paint = {});

/// How wide those lines are, without a cell that spans columns.
std::size_t width_of_columns(const std::vector<Row>& rows);

/// Like `columns` within `line_width`, as several tables that repeat the `left` columns.
std::string fitted_columns(std::vector<Row> rows, std::size_t left, const Painter& paint = {});

} // namespace bh::host
