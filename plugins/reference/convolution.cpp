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

/// One tap of a filter, as a matrix of output channels by input channels.
auto filter_tap(const Window& window, double* filter, std::int64_t tap) {
  return [first = filter + tap * window.x.c, pitch = window.taps() * window.x.c](
             auto k, auto c) -> double& { return first[k * pitch + c]; };
}

/// The paired pixels of x or of y, as a matrix of pairs by channels.
auto paired(double* tensor, const std::vector<PixelPair>& pairs, std::int64_t PixelPair::* side) {
  return [=, pair = pairs.data()](auto p, auto c) -> double& { return tensor[pair[p].*side + c]; };
}

auto transposed(auto matrix) {
  return [=](auto i, auto j) { return matrix(j, i); };
}

void forward(const Window& window, const Arrays& a) {
  const double* bias = a.in.size() > 2 ? a.in[2].data : nullptr;
  cpu::for_each(window.y, [=, y = a.out[0]](auto i, auto k) { y[i] = bias ? bias[k] : 0.0; });
  const auto pairs = pairs_by_tap(window);
  for (std::int64_t tap = 0; tap < window.taps(); ++tap) {
    add_product({std::ssize(pairs[tap]), window.y.c, window.x.c},
                paired(a.in[0].data, pairs[tap], &PixelPair::x),
                transposed(filter_tap(window, a.in[1].data, tap)),
                paired(a.out[0].data, pairs[tap], &PixelPair::y));
  }
}

void backward_data(const Window& window, const Arrays& a) {
  cpu::for_each(window.x, [dx = a.out[0]](auto i, auto) { dx[i] = 0; });
  const auto pairs = pairs_by_tap(window);
  for (std::int64_t tap = 0; tap < window.taps(); ++tap) {
    add_product({std::ssize(pairs[tap]), window.x.c, window.y.c},
                paired(a.in[0].data, pairs[tap], &PixelPair::y),
                filter_tap(window, a.in[1].data, tap),
                paired(a.out[0].data, pairs[tap], &PixelPair::x));
  }
}

void backward_weights(const Window& window, const Arrays& a) {
  cpu::for_each(a.out[0].shape, [dw = a.out[0]](auto i, auto) { dw[i] = 0; });
  const auto pairs = pairs_by_tap(window);
#pragma omp parallel for collapse(3) schedule(dynamic)
  for (std::int64_t tap = 0; tap < window.taps(); ++tap) {
    for (std::int64_t k = 0; k < window.y.c; k += tile_size) {
      for (std::int64_t c = 0; c < window.x.c; c += tile_size) {
        add_tile_product({window.y.c, window.x.c, std::ssize(pairs[tap])}, k, c,
                         transposed(paired(a.in[0].data, pairs[tap], &PixelPair::y)),
                         paired(a.in[1].data, pairs[tap], &PixelPair::x),
                         filter_tap(window, a.out[0].data, tap));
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
