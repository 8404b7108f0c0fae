// Each tap of the filter joins some pixels of y to as many pixels of x. Over those pairs, every
// pass is a matrix product.
#include "backends/reference/convolution.hpp"

#include "backends/reference/tile_product.hpp"
#include "common/cpu/loops.hpp"
#include "common/window.hpp"

#include <span>

namespace bh::reference {
namespace {

using Arrays = cpu::Arrays<double>;

/// Offsets of the first channel in x and in y.
struct PixelPair {
  std::int64_t x;
  std::int64_t y;
};

using Side = std::int64_t PixelPair::*;

/// Each tap's pairs ascend on both sides.
std::vector<std::vector<PixelPair>> pairs_by_tap(const Window& window) {
  std::vector<std::vector<PixelPair>> pairs(window.taps());
#pragma omp parallel for
  for (std::int64_t tap = 0; tap < window.taps(); ++tap) {
    pairs[tap].reserve(window.y.pixels());
    for (std::int64_t pixel = 0; pixel < window.y.pixels(); ++pixel) {
      if (const std::int64_t source = window.source(pixel, tap); source >= 0) {
        pairs[tap].push_back({source * window.x.c, pixel * window.y.c});
      }
    }
  }
  return pairs;
}

/// One tap of one group's filters, as a matrix of output channels by input channels.
auto filter_tap(const Window& window, double* filter, std::int64_t group, std::int64_t tap) {
  const std::int64_t channels = window.filter().c;
  const std::int64_t pitch = window.taps() * channels;
  return [first = filter + group * (window.y.c / window.groups) * pitch + tap * channels,
          pitch](auto k, auto c) -> double& { return first[k * pitch + c]; };
}

/// The paired pixels of x or of y, from the channel at `first`, as a matrix of pairs by channels.
auto paired(double* first, std::span<const PixelPair> pairs, Side side) {
  return [=, pair = pairs.data()](auto p, auto c) -> double& { return first[pair[p].*side + c]; };
}

auto transposed(auto matrix) {
  return [=](auto i, auto j) -> double& { return matrix(j, i); };
}

/// Adds to `to` the products of `from` and filter(group, tap), a matrix of from's channels by to's.
/// A task takes a band of to's pixels through all the taps, so that the band stays in cache.
void add_taps(const Window& window, const cpu::Array<double>& from, const cpu::Array<double>& to,
              Side to_side, auto filter) {
  const auto pairs = pairs_by_tap(window);
  const Side from_side = to_side == &PixelPair::y ? &PixelPair::x : &PixelPair::y;
  const std::int64_t depth = from.shape.c / window.groups;
  const std::int64_t columns = to.shape.c / window.groups;
  const std::int64_t spacing = std::max<std::int64_t>(to.shape.pixels() / window.y.pixels(), 1);
  const std::int64_t band = tile_rows * spacing * to.shape.c;
#pragma omp parallel for collapse(3) schedule(dynamic)
  for (std::int64_t begin = 0; begin < to.shape.elements(); begin += band) {
    for (std::int64_t group = 0; group < window.groups; ++group) {
      for (std::int64_t column = 0; column < columns; column += tile_columns) {
        for (std::int64_t tap = 0; tap < window.taps(); ++tap) {
          const std::span own(std::ranges::lower_bound(pairs[tap], begin, {}, to_side),
                              std::ranges::lower_bound(pairs[tap], begin + band, {}, to_side));
          for (std::int64_t row = 0; row < std::ssize(own); row += tile_rows) {
            add_tile_product<Rows::in_place>({std::ssize(own), columns, depth}, row, column,
                                             paired(&from[group * depth], own, from_side),
                                             filter(group, tap),
                                             paired(&to[group * columns], own, to_side));
          }
        }
      }
    }
  }
}

void start_from_bias(const Arrays& a) {
  const double* bias = a.in.size() > 2 ? a.in[2].data : nullptr;
  cpu::for_each(a.out[0].shape, [=, y = a.out[0]](auto i, auto k) { y[i] = bias ? bias[k] : 0.0; });
}

void forward(const Window& window, const Arrays& a) {
  start_from_bias(a);
  add_taps(window, a.in[0], a.out[0], &PixelPair::y, [&](auto group, auto tap) {
    return transposed(filter_tap(window, a.in[1].data, group, tap));
  });
}

void backward_data(const Window& window, const Arrays& a) {
  start_from_bias(a);
  add_taps(window, a.in[0], a.out[0], &PixelPair::x,
           [&](auto group, auto tap) { return filter_tap(window, a.in[1].data, group, tap); });
}

void backward_weights(const Window& window, const Arrays& a) {
  cpu::for_each(a.out[0].shape, [dw = a.out[0]](auto i, auto) { dw[i] = 0; });
  const auto pairs = pairs_by_tap(window);
  const std::int64_t in = window.x.c / window.groups;
  const std::int64_t out = window.y.c / window.groups;
#pragma omp parallel for collapse(4) schedule(dynamic)
  for (std::int64_t group = 0; group < window.groups; ++group) {
    for (std::int64_t tap = 0; tap < window.taps(); ++tap) {
      for (std::int64_t k = 0; k < out; k += tile_rows) {
        for (std::int64_t c = 0; c < in; c += tile_columns) {
          add_tile_product<Rows::packed>(
              {out, in, std::ssize(pairs[tap])}, k, c,
              transposed(paired(&a.in[0][group * out], pairs[tap], &PixelPair::y)),
              paired(&a.in[1][group * in], pairs[tap], &PixelPair::x),
              filter_tap(window, a.out[0].data, group, tap));
        }
      }
    }
  }
}

} // namespace

Kernel convolution_kernel(const Graph& graph, const Node& node) {
  const Pass pass = pass_of(node);
  const auto loop = pass == Pass::forward ? forward
                    : pass == Pass::data  ? backward_data
                                          : backward_weights;
  const bool swaps = pass == Pass::weights && is_transposed(node);
  return cpu::staged_kernel<double>(graph, node, [=, window = window_of(graph, node)](Arrays a) {
    if (swaps) { // Its dy is on the side of the window's x.
      std::swap(a.in[0], a.in[1]);
    }
    loop(window, a);
  });
}

} // namespace bh::reference
