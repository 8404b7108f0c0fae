#include "report/text.hpp"

#include "base/utf8.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace bh::host {
namespace {

constexpr std::size_t gap = 2;

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80; }

/// The byte at which character `index` starts.
std::size_t offset_of(const std::string& text, std::size_t index) {
  std::size_t offset = 0;
  for (; offset < text.size() && (!starts_character(text[offset]) || index-- > 0); ++offset) {
  }
  return offset;
}

/// How many bytes at the start of `text` are a character that is not printable.
std::size_t control_bytes(std::string_view text) {
  const auto within = [&](std::size_t i, unsigned least, unsigned most) {
    const unsigned byte = i < text.size() ? static_cast<unsigned char>(text[i]) : 256;
    return byte >= least && byte <= most;
  };
  const bool bidirectional = text.starts_with("\xE2\x80")
                                 ? within(2, 0xA8, 0xAE)
                                 : text.starts_with("\xE2\x81") && within(2, 0xA6, 0xA9);
  return bidirectional                                       ? 3
         : text.starts_with('\xC2') && within(1, 0x80, 0x9F) ? 2
         : within(0, 0, 31) || within(0, 127, 127)           ? 1
                                                             : 0;
}

bool spans_rest(const std::vector<Row>& rows, const Row& row, std::size_t i) {
  return row.size() < rows[0].size() && i + 1 == row.size();
}

std::vector<std::size_t> widths_of(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows.empty() ? 0 : rows[0].size(), 0);
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size() && !spans_rest(rows, row, i); ++i) {
      widths[i] = std::max(widths[i], width_of(printable(row[i])));
    }
  }
  return widths;
}

} // namespace

std::string printable(const std::string& raw) {
  std::string text = valid_utf8(raw);
  std::size_t kept = 0;
  for (std::size_t i = 0; i < text.size(); ++kept) {
    const std::size_t count = control_bytes(std::string_view(text).substr(i));
    text[kept] = count > 0 ? ' ' : text[i];
    i += std::max<std::size_t>(count, 1);
  }
  text.resize(kept);
  return text;
}

std::size_t width_of(const std::string& text) {
  return std::ranges::count_if(text, starts_character);
}

std::string shortened(const std::string& text, std::size_t width) {
  const std::size_t whole = width_of(text);
  const std::size_t kept = std::max<std::size_t>(width, 4) - 3;
  return whole <= kept + 3 ? text
                           : text.substr(0, offset_of(text, kept - kept / 2)) + "..." +
                                 text.substr(offset_of(text, whole - kept / 2));
}

std::string wrapped(const std::string& text, const std::string& indent) {
  std::string lines;
  std::string rest = printable(text);
  for (std::size_t room = line_width; width_of(rest) > room; room = line_width - indent.size()) {
    const std::size_t most = offset_of(rest, room);
    const std::size_t space = rest.rfind(' ', most);
    const bool at_space = space != std::string::npos && space > 0;
    lines += rest.substr(0, at_space ? space : most) + '\n' + indent;
    rest.erase(0, at_space ? space + 1 : most);
  }
  return lines + rest + '\n';
}

std::string rounded(double x) {
  const double size = std::abs(x);
  return fmt::format("{:.{}f}", x,
                     size >= 1000               ? 0
                     : size >= 100              ? 1
                     : size >= 10               ? 2
                     : size >= 0.1 || size == 0 ? 3
                                                : 4);
}

std::string amount_text(double x) { return x < 100 ? rounded(x) : fmt::format("{:.0f}", x); }

std::string step_time(double ms) {
  return ms < 0.1 ? rounded(1000 * ms) + " us" : rounded(ms) + " ms";
}

std::string times(double ratio) {
  return ratio < 0.1 ? fmt::format("{:.2g}x", ratio)
                     : fmt::format("{:.{}f}x", ratio, ratio < 100 ? 2 : 0);
}

std::string share_text(double share) { return fmt::format("{:.1f}%", 100 * share); }

std::string change_text(double speedup) { return fmt::format("{:+.1f}%", 100 / speedup - 100); }

std::string spoken_time(double seconds) {
  return seconds < 100    ? fmt::format("{:.0f} s", std::ceil(seconds))
         : seconds < 6000 ? fmt::format("{:.0f} min", seconds / 60)
                          : fmt::format("{:.1f} h", seconds / 3600);
}

std::string listed(const Row& items) {
  std::string text;
  for (std::size_t i = 0; i < items.size(); ++i) {
    text += (i == 0 ? "" : i + 1 == items.size() ? " and " : ", ") + items[i];
  }
  return text;
}

std::string counted(std::size_t count, const std::string& noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string columns(const std::vector<Row>& rows, std::size_t left, std::size_t trailing,
                    const Painter& paint) {
  const std::vector<std::size_t> widths = widths_of(rows);
  std::string text;
  for (std::size_t r = 0; r < rows.size(); ++r) {
    std::string line;
    for (std::size_t i = 0; i < rows[r].size(); ++i) {
      const std::string plain = printable(rows[r][i]);
      const std::string shown = paint && !plain.empty() ? paint(r, i, plain) : plain;
      const std::string fill(spans_rest(rows, rows[r], i) ? 0 : widths[i] - width_of(plain), ' ');
      line += i < left || i + trailing >= widths.size() ? shown + fill : fill + shown;
      line.append(gap, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += line + '\n';
  }
  return text;
}

std::size_t width_of_columns(const std::vector<Row>& rows) {
  const std::vector<std::size_t> widths = widths_of(rows);
  return std::accumulate(widths.begin(), widths.end(), gap * widths.size()) - gap;
}

std::string fitted_columns(std::vector<Row> rows, std::size_t left, const Painter& paint) {
  for (Row& row : rows) {
    row[0] = shortened(row[0], line_width);
  }
  const std::vector<std::size_t> widths = widths_of(rows);
  const auto labels = static_cast<std::ptrdiff_t>(left);
  const std::size_t start = std::accumulate(widths.begin(), widths.begin() + labels, gap * left);
  std::string text;
  for (std::size_t first = left, end = left; first < widths.size(); first = end) {
    for (std::size_t used = start;
         end < widths.size() && (end == first || used + widths[end] <= line_width); ++end) {
      used += widths[end] + gap;
    }
    std::vector<Row> part = rows;
    for (Row& row : part) {
      if (row.size() == widths.size()) {
        row.resize(end);
        row.erase(row.begin() + labels, row.begin() + static_cast<std::ptrdiff_t>(first));
      }
    }
    const auto shifted = [&](std::size_t row, std::size_t i, const std::string& plain) {
      const bool moved = i >= left && rows[row].size() == widths.size();
      return paint ? paint(row, moved ? i + first - left : i, plain) : plain;
    };
    text += (first > left ? "\n" : "") + columns(part, left, 0, shifted);
  }
  return text;
}

} // namespace bh::host
