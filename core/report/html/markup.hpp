// Pieces of HTML and SVG. Parameters called `text` are escaped, and the others are markup.
#pragma once

#include "report/table.hpp"

namespace bh::host {

/// The style table has the classes s0, s1 and so on.
inline constexpr std::size_t colours = 7;

std::string escape(const std::string& text);

/// `opening` is the element's name with its attributes.
std::string element(const std::string& opening, const std::string& inner);
std::string text_element(const std::string& opening, const std::string& text);

std::string html_list(const Row& texts);
/// The page's script sorts it, within each section.
std::string html_table(const Table& table);
/// Closed at first.
std::string html_fold(const std::string& text, const std::string& inner);

/// A file of its own. `body` is drawn below the title and the caption, and is `height` high.
std::string svg_file(int width, int height, const std::string& title, const std::string& caption,
                     const std::string& style, const std::string& body);

} // namespace bh::host
