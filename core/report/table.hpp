// A table's content, before it takes the form of any report.
#pragma once

#include "report/text.hpp"

#include <cmath>
#include <cstdint>

namespace bh::host {

enum class Tone : std::uint8_t { plain, good, bad, faint };

struct Entry {
  std::string text;
  double order = NAN; ///< What it sorts by, if not by its text.
  Tone tone = Tone::plain;
};

/// In a line that has fewer entries than the titles, the last spans the remaining columns.
using Line = std::vector<Entry>;

struct Section {
  std::string title; ///< May be empty.
  std::vector<Line> lines = {};
};

struct Table {
  Row titles;
  std::size_t labels = 1; ///< How many columns at the left are text.
  std::vector<Section> sections = {};

  bool empty() const { return sections.empty(); }

  /// Starts a new section unless the last one is called `section`.
  void add(const std::string& section, const Row& names, const Line& figures) {
    if (empty() || sections.back().title != section) {
      sections.push_back({section});
    }
    Line& line = sections.back().lines.emplace_back();
    for (const std::string& name : names) {
      line.push_back({name});
    }
    line.insert(line.end(), figures.begin(), figures.end());
  }
};

} // namespace bh::host
