#include "common/cpu/loops.hpp"
#include "common/window.hpp"

namespace bh::cpu {
namespace {

/// Calls visit(element of y, element of x, tap) for each pair that a window joins, taps in order.
/// Images run in parallel, so `visit` may write to either side.
template <class Visit> void for_each_tap(const Window& window, Visit visit) {
  const std::int64_t channels = window.y.c;
  const std::int64_t per_image = window.y.h * window.y.w;
#pragma omp parallel for
  for (std::int64_t image = 0; image < window.y.n; ++image) {
    for (std::int64_t pixel = image * per_image; pixel < (image + 1) * per_image; ++pixel) {
      for (std::int64_t tap = 0; tap < window.taps(); ++tap) {
        const std::int64_t source = window.source(pixel, tap);
        for (std::int64_t c = 0; source >= 0 && c < channels; ++c) {
          visit(pixel * channels + c, source * channels + c, tap);
        }
      }
    }
  }
}

template <class T> void fill(const Array<T>& array, T value) {
  std::fill_n(array.data, array.shape.elements(), value);
}

// The first of equal maxima wins, and the last NaN.
template <class T> void max_pool(const Window& window, const Arrays<T>& a) {
  fill(a.out[1], T{-1});
  for_each_tap(window, [x = a.in[0], y = a.out[0], winner = a.out[1]](auto i, auto j, auto tap) {
    if (winner[i] < 0 || x[j] > y[i] || std::isnan(x[j])) {
      y[i] = x[j];
      winner[i] = static_cast<T>(tap);
    }
  });
}

template <class T> void max_pool_backward(const Window& window, const Arrays<T>& a) {
  fill(a.out[0], T{0});
  for_each_tap(window, [dy = a.in[0], winner = a.in[1], dx = a.out[0]](auto i, auto j, auto tap) {
    dx[j] += winner[i] == static_cast<T>(tap) ? dy[i] : T{0};
  });
}

template <class T> void avg_pool(const Window& window, const Arrays<T>& a) {
  fill(a.out[0], T{0});
  const T share = T{1} / static_cast<T>(window.taps());
  for_each_tap(window,
               [=, x = a.in[0], y = a.out[0]](auto i, auto j, auto) { y[i] += x[j] * share; });
}

template <class T> void avg_pool_backward(const Window& window, const Arrays<T>& a) {
  fill(a.out[0], T{0});
  const T share = T{1} / static_cast<T>(window.taps());
  for_each_tap(window,
               [=, dy = a.in[0], dx = a.out[0]](auto i, auto j, auto) { dx[j] += dy[i] * share; });
}

template <class T> Op pooling_op(void (*loop)(const Window&, const Arrays<T>&)) {
  return {{"kernel", "stride", "pad"}, [loop](const Graph& graph, const Node& node, std::uint32_t) {
            return staged_kernel<T>(graph, node, std::bind_front(loop, window_of(graph, node)));
          }};
}

} // namespace

template <class T> Ops pooling_ops() {
  return {{"max_pool", pooling_op(max_pool<T>)},
          {"max_pool_backward", pooling_op(max_pool_backward<T>)},
          {"avg_pool", pooling_op(avg_pool<T>)},
          {"avg_pool_backward", pooling_op(avg_pool_backward<T>)}};
}

template Ops pooling_ops<float>();
template Ops pooling_ops<double>();

} // namespace bh::cpu
