#pragma once

#include <string>

namespace bh::host {

/// Receives a cell's progress. The base class discards it.
class Progress {
public:
  virtual ~Progress() = default;

  /// A `total` of 0 means that the amount of work is not known.
  virtual void update(const std::string& /*stage*/, double /*done*/, double /*total*/) {}
  /// A line that should stay on the screen.
  virtual void note(const std::string& /*text*/) {}
};

} // namespace bh::host
