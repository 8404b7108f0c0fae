#pragma once

#include "base/progress.hpp"
#include "results/document.hpp"

#include <optional>

namespace bh::host {

/// Progress on standard error: a bar on a terminal, and a line for each stage elsewhere.
class Console : public Progress {
public:
  /// One of several that print at once has a `name`, which starts each of its lines. One that is
  /// `quiet` prints nothing.
  explicit Console(std::size_t cell_count, const std::string& name = "", bool quiet = false);

  /// Names the cell that the next lines are about, unless the last ones were too.
  void begin_cell(std::size_t index, const std::string& id);
  void begin_interleaving(std::size_t cells);
  void update(const std::string& stage, double done, double total) override;
  void note(const std::string& text) override;
  void end_cell(std::size_t index, const CellResult& result);
  /// Takes the bar off the screen.
  void clear() const;

private:
  void print_line(const std::string& line) const;

  std::string prefix_;
  bool quiet_;
  bool terminal_;
  std::size_t cell_count_;
  std::optional<std::size_t> current_;
  std::string stage_;
};

} // namespace bh::host
