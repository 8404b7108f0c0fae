#include "backends/reference/view_blocks.hpp"

#include "backends/checker_table.hpp"
#include "common/cpu/half_arrays.hpp"

namespace bh::reference {
namespace {

/// Calls visit(offset in the view, i) for the elements first + i. Only the first needs a division.
template <class Visit>
void for_each_offset(const ViewAxes& axes, std::int64_t first, std::int64_t count, Visit visit) {
  std::int64_t place[4];
  for (int axis = 0; axis < 4; ++axis) {
    place[axis] = first % axes.sizes[axis];
    first /= axes.sizes[axis];
  }
  const std::int64_t* strides = axes.strides;
  for (std::int64_t done = 0; done < count;) {
    const std::int64_t base = place[1] * strides[1] + place[2] * strides[2] + place[3] * strides[3];
    const std::int64_t run = std::min(count - done, axes.sizes[0] - place[0]);
    for (std::int64_t i = 0; i < run; ++i) {
      visit(base + (place[0] + i) * strides[0], done + i);
    }
    done += run;
    place[0] = 0;
    for (int axis = 1; axis < 4 && ++place[axis] == axes.sizes[axis]; ++axis) {
      place[axis] = 0;
    }
  }
}

template <class T> void to_doubles(const T* from, double* to, std::int64_t count) {
  if constexpr (std::is_same_v<T, Half>) {
    float wide[block_size];
    cpu::widen(from, wide, count);
    std::copy_n(wide, count, to);
  } else {
    std::transform(from, from + count, to, [](T value) { return convert<double>(value); });
  }
}

template <class T> void from_doubles(const double* from, T* to, std::int64_t count) {
  if constexpr (std::is_same_v<T, Half>) {
    float wide[block_size];
    from_doubles(from, wide, count);
    cpu::narrow(wide, to, count);
  } else if constexpr (std::is_integral_v<T>) {
    std::transform(from, from + count, to, [](double value) { return to_integer<T>(value); });
  } else {
    std::transform(from, from + count, to, [](double value) { return convert<T>(value); });
  }
}

} // namespace

ViewBlocks::ViewBlocks(const bh_view& view) : data_(view.data), dtype_(view.dtype), axes_(view) {
  with_type(dtype_, [](auto) {}); // Throws here, since it must not in a parallel loop.
}

const double* ViewBlocks::read(std::int64_t first, std::span<double> buffer) const {
  if (data_ == nullptr) {
    std::ranges::fill(buffer, 0.0);
    return buffer.data();
  }
  if (dtype_ == BH_F64 && axes_.dense()) {
    return static_cast<const double*>(data_) + first;
  }
  with_type(dtype_, [&]<class T>(T) {
    const T* stored = static_cast<const T*>(data_);
    if (axes_.dense()) {
      to_doubles(stored + first, buffer.data(), std::ssize(buffer));
      return;
    }
    T packed[block_size];
    for_each_offset(axes_, first, std::ssize(buffer),
                    [&](auto at, auto i) { packed[i] = stored[at]; });
    to_doubles(packed, buffer.data(), std::ssize(buffer));
  });
  return buffer.data();
}

void ViewBlocks::write(std::int64_t first, std::span<const double> values) const {
  with_type(dtype_, [&]<class T>(T) {
    T* stored = static_cast<T*>(data_);
    if (axes_.dense()) {
      from_doubles(values.data(), stored + first, std::ssize(values));
      return;
    }
    T packed[block_size];
    from_doubles(values.data(), packed, std::ssize(values));
    for_each_offset(axes_, first, std::ssize(values),
                    [&](auto at, auto i) { stored[at] = packed[i]; });
  });
}

} // namespace bh::reference
