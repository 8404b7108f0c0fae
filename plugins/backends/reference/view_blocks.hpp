// Reads and writes a view of any type and strides as doubles, one cache-sized block at a time.
#pragma once

#include "backends/view_axes.hpp"

#include <span>

namespace bh::reference {

inline constexpr std::int64_t block_size = 1024;

/// A block holds at most block_size elements, from the index `first` on.
class ViewBlocks {
public:
  explicit ViewBlocks(const bh_view& view);

  std::int64_t elements() const { return axes_.elements(); }
  /// Returns the view's own memory if that holds them as they are wanted, and else fills `buffer`.
  const double* read(std::int64_t first, std::span<double> buffer) const;
  void write(std::int64_t first, std::span<const double> values) const;

private:
  void* data_;
  std::int64_t dtype_;
  ViewAxes axes_;
};

} // namespace bh::reference
