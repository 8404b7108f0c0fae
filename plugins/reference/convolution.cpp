// Each tap of the filter joins some pixels of y to as many pixels of x. Over those pairs, every
// pass is a matrix product.
#include "reference/convolution.hpp"

#include "common/cpu/loops.hpp"
#include "common/window.hpp"
#include "reference/tile_product.hpp"

namespace bh::reference {
namespace {

using Arrays = cpu::Arrays<double>;

/// Offsets of the first channel in x and in y.
struct PixelPair {
  std::int64_t x;
  std::int64_t y;
};

std::vector<std::vector<PixelPair>> pairs_by_tap(const Window& window) {
  std::vector<std::vector<PixelPair>> pairs(window.taps());
#pragma omp parallel for
  for (std::int64_t tap = 0; tap < window.taps(); ++tap) {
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
auto paired(double* first, const std::vector<PixelPair>& pairs, std::int64_t PixelPair::* side) {
  return [=, pair = pairs.data()](auto p, auto c) -> double& { return first[pair[p].*side + c]; };
}

/// The channels of one group.
struct Widths {
  explicit Widths(const Window& window)
      : in(window.x.c / window.groups), out(window.y.c / window.groups) {}

  std::int64_t in;
  std::int64_t out;
};

auto transposed(auto matrix) {
  return [=](auto i, auto j) { return matrix(j, i); };
}

void forward(const Window& window, const Arrays& a) {
  const double* bias = a.in.size() > 2 ? a.in[2].data : nullptr;
  cpu::for_each(window.y, [=, y = a.out[0]](auto i, auto k) { y[i] = bias ? bias[k] : 0.0; });
  const auto pairs = pairs_by_tap(window);
  const Widths width(window);
  for (std::int64_t group = 0; group < window.groups; ++group) {
    for (std::int64_t tap = 0; tap < window.taps(); ++tap) {
      add_product({std::ssize(pairs[tap]), width.out, width.in},
                  paired(&a.in[0][group * width.in], pairs[tap], &PixelPair::x),
                  transposed(filter_tap(window, a.in[1].data, group, tap)),
                  paired(&a.out[0][group * width.out], pairs[tap], &PixelPair::y));
    }
  }
}

void backward_data(const Window& window, const Arrays& a) {
  cpu::for_each(window.x, [dx = a.out[0]](auto i, auto) { dx[i] = 0; });
  const auto pairs = pairs_by_tap(window);
  const Widths width(window);
  for (std::int64_t group = 0; group < window.groups; ++group) {
    for (std::int64_t tap = 0; tap < window.taps(); ++tap) {
      add_product({std::ssize(pairs[tap]), width.in, width.out},
                  paired(&a.in[0][group * width.out], pairs[tap], &PixelPair::y),
                  filter_tap(window, a.in[1].data, group, tap),
                  paired(&a.out[0][group * width.in], pairs[tap], &PixelPair::x));
    }
  }
}

void backward_weights(const Window& window, const Arrays& a) {
  cpu::for_each(a.out[0].shape, [dw = a.out[0]](auto i, auto) { dw[i] = 0; });
  const auto pairs = pairs_by_tap(window);
  const Widths width(window);
#pragma omp parallel for collapse(4) schedule(dynamic)
  for (std::int64_t group = 0; group < window.groups; ++group) {
    for (std::int64_t tap = 0; tap < window.taps(); ++tap) {
      for (std::int64_t k = 0; k < width.out; k += tile_size) {
        for (std::int64_t c = 0; c < width.in; c += tile_size) {
          add_tile_product(
              {width.out, width.in, std::ssize(pairs[tap])}, k, c,
              transposed(paired(&a.in[0][group * width.out], pairs[tap], &PixelPair::y)),
              paired(&a.in[1][group * width.in], pairs[tap], &PixelPair::x),
              filter_tap(window, a.out[0].data, group, tap));
        }
      }
    }
  }
}

} // namespace

Kernel prepare_product(const Graph& graph, const Node& node, std::uint32_t /*flags*/) {
  const Pass pass = pass_of(node);
  const auto loop = pass == Pass::forward ? forward
                    : pass == Pass::data  ? backward_data
                                          : backward_weights;
  Kernel kernel =
      cpu::staged_kernel<double>(graph, node, std::bind_front(loop, window_of(graph, node)));
  kernel.emulated = is_half(graph.input(node, 0).dtype);
  return kernel;
}

} // namespace bh::reference
