// Where the elements of one dense channels-last array lie in another.
#pragma once

#include <bench_host/graph.hpp>
#include <bench_host/random.hpp>

namespace bh::plain {

/// From a pixel of one shape to the pixel with the same coordinates in another, where each
/// coordinate is 0 if the size is 1. It gives the offset of that pixel's first channel.
class PixelMap {
public:
  PixelMap(const Shape& from, const Shape& to)
      : height_(from.h), width_(from.w), sample_stride_(to.n > 1 ? to.h * to.w * to.c : 0),
        row_stride_(to.h > 1 ? to.w * to.c : 0), column_stride_(to.w > 1 ? to.c : 0) {}

  BH_HOST_DEVICE std::int64_t operator()(std::int64_t pixel) const {
    const std::int64_t row = pixel / width_;
    return row / height_ * sample_stride_ + row % height_ * row_stride_ +
           pixel % width_ * column_stride_;
  }

private:
  std::int64_t height_;
  std::int64_t width_;
  std::int64_t sample_stride_;
  std::int64_t row_stride_;
  std::int64_t column_stride_;
};

/// The pixels of x that a sum adds to give each pixel of y.
class Reduction {
public:
  Reduction(const Shape& x, const Shape& y)
      : summed_{x.n / y.n, 1, x.h / y.h, x.w / y.w}, first_(y, x), further_(summed_, x) {}

  std::int64_t terms() const { return summed_.pixels(); }

  /// The offset in x of the first channel.
  BH_HOST_DEVICE std::int64_t source(std::int64_t pixel, std::int64_t term) const {
    return first_(pixel) + further_(term);
  }

private:
  Shape summed_;
  PixelMap first_;
  PixelMap further_;
};

/// A `permute` node, within one sample.
class Permutation {
public:
  Permutation(const Graph& graph, const Node& node)
      : x_(graph.input(node, 0).shape), y_(graph.output(node, 0).shape) {
    const std::vector<double>& shape = node.attributes.at("shape");
    if (shape.size() > most_axes) {
      node.refuse("it has more than " + std::to_string(most_axes) + " axes");
    }
    for (const double chosen : node.attributes.at("order")) {
      const auto axis = static_cast<std::size_t>(chosen);
      sizes_[rank_] = static_cast<std::int64_t>(shape.at(axis));
      strides_[rank_] = 1;
      for (std::size_t inner = axis + 1; inner < shape.size(); ++inner) {
        strides_[rank_] *= static_cast<std::int64_t>(shape[inner]);
      }
      ++rank_;
    }
  }

  /// The offset in x of y's element `i`.
  BH_HOST_DEVICE std::int64_t source(std::int64_t i) const {
    std::int64_t to = i % y_.c * (y_.h * y_.w) + i / y_.c; // Both count in the order C, H, W.
    std::int64_t from = 0;
    for (int axis = rank_ - 1; axis >= 0; --axis) {
      from += to % sizes_[axis] * strides_[axis];
      to /= sizes_[axis];
    }
    return from % (x_.h * x_.w) * x_.c + from / (x_.h * x_.w);
  }

private:
  static constexpr std::size_t most_axes = 8;

  Shape x_;
  Shape y_;
  int rank_ = 0;
  std::int64_t sizes_[most_axes] = {}; // In the result's order.
  std::int64_t strides_[most_axes] = {};
};

/// The result of `concat` or `spatial_concat` is so many runs, each joining one run of every input.
inline std::int64_t concat_runs(const Node& node, const Shape& y) {
  return node.op == "concat" ? y.pixels() : node.number("axis") == 1 ? y.n : y.n * y.h;
}

} // namespace bh::plain
