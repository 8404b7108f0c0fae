#pragma once

#include <cstdint>
#include <string>

namespace bh::host {

/// Hears how far a cell has come. The base class ignores it all.
class Progress {
public:
  virtual ~Progress() = default;

  /// A `total` of 0 means that the amount of work is not known.
  virtual void update(const std::string& /*stage*/, double /*done*/, double /*total*/) {}
  /// A line that should stay on the screen.
  virtual void note(const std::string& /*text*/) {}
};

} // namespace bh::host
