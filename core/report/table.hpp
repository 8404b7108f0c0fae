// A table's content, before it takes the form of any report.
#pragma once

#include "report/text.hpp"

#include <cmath>
#include <cstdint>

namespace bh::host {

enum class Tone : std::uint8_t { plain, good, bad, faint };

/// How much a column matters. A terminal makes room for those from `main` up by other means first.
enum class Rank : std::uint8_t { omitted, extra, context, useful, main, asked, verdict, time };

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
  Row titles = {};
  std::size_t labels = 1; ///< How many columns at the left are text.
  std::vector<Section> sections = {};
  /// So many of those are equal throughout each section. They then stand in for its title.
  std::size_t section_labels = 0;
  /// For each column of figures. If there are any, a terminal that lacks the room leaves out the
  /// columns of the lowest rank.
  std::vector<Rank> ranks = {};

  bool shows_title(const Section& section) const {
    return section_labels == 0 && !section.title.empty();
  }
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

  /// Erases `count` columns from `first` on. An entry that spans the figures stays.
  void erase_columns(std::size_t first, std::size_t count) {
    const auto erase = [&](auto& row) {
      const auto start = row.begin() + static_cast<std::ptrdiff_t>(first);
      row.erase(start, start + static_cast<std::ptrdiff_t>(count));
    };
    for (Section& section : sections) {
      for (Line& line : section.lines) {
        if (first < labels || line.size() == titles.size()) {
          erase(line);
        }
      }
    }
    erase(titles);
    labels -= first < labels ? count : 0;
  }
};

} // namespace bh::host
