#include "common/cpu/loops.hpp"
#include "common/pool_geometry.hpp"

namespace bh::cpu {
namespace {

/// Calls visit(element of y, element of x, tap) for each pair that a window joins, taps in order.
/// Images run in parallel, so `visit` may write to either side.
template <class Visit> void for_each_tap(const PoolGeometry& pool, Visit visit) {
  const std::int64_t channels = pool.y.c;
  const std::int64_t per_image = pool.y.h * pool.y.w;
#pragma omp parallel for
  for (std::int64_t image = 0; image < pool.y.n; ++image) {
    for (std::int64_t pixel = 0; pixel < per_image; ++pixel) {
      const auto i = static_cast<int>(pixel / pool.y.w);
      const auto j = static_cast<int>(pixel % pool.y.w);
      const Range rows = pool.down.window(i);
      const Range columns = pool.across.window(j);
      const std::int64_t target = (image * per_image + pixel) * channels;
      Tap tap{0, pool.down.divisor(i) * pool.across.divisor(j)};
      for (; tap.number < rows.size() * columns.size(); ++tap.number) {
        const int row = rows.begin + tap.number / columns.size();
        const int column = columns.begin + tap.number % columns.size();
        const bool inside = row >= 0 && row < pool.x.h && column >= 0 && column < pool.x.w;
        const std::int64_t source = ((image * pool.x.h + row) * pool.x.w + column) * channels;
        for (std::int64_t c = 0; inside && c < channels; ++c) {
          visit(target + c, source + c, tap);
        }
      }
    }
  }
}

template <class T> void fill(const Array<T>& array, T value) {
  std::fill_n(array.data, array.shape.elements(), value);
}

// The first of equal maxima wins, and the last NaN.
template <class T> void max_pool(const PoolGeometry& pool, const Arrays<T>& a) {
  fill(a.out[1], T{-1});
  for_each_tap(pool, [x = a.in[0], y = a.out[0], argmax = a.out[1]](auto i, auto j, Tap tap) {
    if (argmax[i] < 0 || x[j] > y[i] || std::isnan(x[j])) {
      y[i] = x[j];
      argmax[i] = static_cast<T>(tap.number);
    }
  });
}

template <class T> void max_pool_backward(const PoolGeometry& pool, const Arrays<T>& a) {
  fill(a.out[0], T{0});
  for_each_tap(pool, [dy = a.in[0], argmax = a.in[1], dx = a.out[0]](auto i, auto j, Tap tap) {
    dx[j] += argmax[i] == static_cast<T>(tap.number) ? dy[i] : T{0};
  });
}

template <class T> void avg_pool(const PoolGeometry& pool, const Arrays<T>& a) {
  fill(a.out[0], T{0});
  for_each_tap(pool, [x = a.in[0], y = a.out[0]](auto i, auto j, Tap tap) {
    y[i] += x[j] / static_cast<T>(tap.count);
  });
}

template <class T> void avg_pool_backward(const PoolGeometry& pool, const Arrays<T>& a) {
  fill(a.out[0], T{0});
  for_each_tap(pool, [dy = a.in[0], dx = a.out[0]](auto i, auto j, Tap tap) {
    dx[j] += dy[i] / static_cast<T>(tap.count);
  });
}

} // namespace

template <class T> Ops pooling_ops() {
  Ops ops;
  for (const auto& [name, loop] : {std::pair{"max_pool", &max_pool<T>},
                                   {"max_pool_backward", &max_pool_backward<T>},
                                   {"avg_pool", &avg_pool<T>},
                                   {"avg_pool_backward", &avg_pool_backward<T>}}) {
    const auto prepare = [run = loop](const Graph& graph, const Node& node, std::uint32_t) {
      return staged_kernel<T>(graph, node, std::bind_front(run, pool_geometry(graph, node)));
    };
    ops[name] = {{"kernel", "stride", "pad", "pad_end", "ceil_mode", "count_pad"}, prepare};
    ops[std::string("adaptive_") + name] = {{}, prepare};
  }
  return ops;
}

template Ops pooling_ops<float>();
template Ops pooling_ops<double>();

} // namespace bh::cpu
