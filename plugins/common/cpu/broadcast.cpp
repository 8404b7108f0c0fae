// Ops whose second operand, or whose result, has a size of 1 along some axes.
#include "common/cpu/loops.hpp"
#include "common/plain/index_maps.hpp"

namespace bh::cpu {
namespace {

/// Calls visit(element of `full`, element of `small`) for all of the first, in parallel.
template <class Visit> void for_each_pair(const Shape& full, const Shape& small, Visit visit) {
  const plain::PixelMap map(full, small);
  const std::int64_t step = small.c > 1 ? 1 : 0;
#pragma omp parallel for if (full.elements() > 16384)
  for (std::int64_t pixel = 0; pixel < full.pixels(); ++pixel) {
    const std::int64_t first = map(pixel);
#pragma omp simd
    for (std::int64_t c = 0; c < full.c; ++c) {
      visit(pixel * full.c + c, first + c * step);
    }
  }
}

template <class T, class Function> void combine(const Arrays<T>& a, Function function) {
  for_each_pair(a.out[0].shape, a.in[1].shape,
                [=, left = a.in[0], right = a.in[1], y = a.out[0]](auto i, auto j) {
                  y[i] = function(left[i], right[j]);
                });
}

template <class T> void broadcast_add(const Node& node, const Arrays<T>& a) {
  combine(a, [alpha = static_cast<T>(node.number("alpha"))](T x, T b) { return x + alpha * b; });
}

template <class T> void multiply(const Node&, const Arrays<T>& a) { combine(a, std::multiplies()); }

template <class T> void divide(const Node&, const Arrays<T>& a) { combine(a, std::divides()); }

template <class T> void where(const Node& node, const Arrays<T>& a) {
  combine(a, [invert = node.number("invert") != 0](T x, T b) {
    return (invert ? b > 0 : b <= 0) ? 0 : x;
  });
}

template <class T> void prelu(const Node&, const Arrays<T>& a) {
  combine(a, [](T x, T slope) { return x * (x > 0 ? 1 : slope); });
}

template <class T> void prelu_backward(const Node&, const Arrays<T>& a) {
  for_each_pair(a.out[0].shape, a.in[2].shape,
                [dy = a.in[0], x = a.in[1], slopes = a.in[2], dx = a.out[0]](auto i, auto j) {
                  const T slope = slopes[j];
                  dx[i] = dy[i] * (x[i] > 0 ? 1 : slope);
                });
}

template <class T> void expand(const Node& node, const Arrays<T>& a) {
  for_each_pair(a.out[0].shape, a.in[0].shape,
                [scale = static_cast<T>(node.number("scale")), x = a.in[0],
                 y = a.out[0]](auto i, auto j) { y[i] = scale * x[j]; });
}

/// Where y has too few pixels to share out, each sum is cut into parts.
template <class T, class Term>
void reduce(const Shape& x, const Array<T>& y, double scale, Term term) {
  const plain::Reduction reduction(x, y.shape);
  const std::int64_t parts = std::clamp<std::int64_t>(32 / y.shape.pixels(), 1, reduction.terms());
  std::vector<double> sums(y.shape.elements() * parts, 0.0);
#pragma omp parallel for collapse(2) if (x.elements() > 16384)
  for (std::int64_t part = 0; part < parts; ++part) {
    for (std::int64_t pixel = 0; pixel < y.shape.pixels(); ++pixel) {
      double* own = &sums[part * y.shape.elements() + pixel * y.shape.c];
      const std::int64_t end = reduction.terms() * (part + 1) / parts;
      for (std::int64_t k = reduction.terms() * part / parts; k < end; ++k) {
        const std::int64_t first = reduction.source(pixel, k);
        if (y.shape.c == 1) {
          *own += sum_over(x.c, [&](auto c) { return term(first + c); });
          continue;
        }
#pragma omp simd
        for (std::int64_t c = 0; c < x.c; ++c) {
          own[c] += term(first + c);
        }
      }
    }
  }
  for_each(y.shape, [&](auto i, auto) {
    for (std::int64_t part = 1; part < parts; ++part) {
      sums[i] += sums[part * y.shape.elements() + i];
    }
    y[i] = static_cast<T>(scale * sums[i]);
  });
}

/// Also multiply_backward, which has no scale.
template <class T> void reduce_sum(const Node& node, const Arrays<T>& a) {
  const double scale = node.op == "reduce_sum" ? node.number("scale") : 1;
  const Array<T> x = a.in[0];
  if (a.in.size() > 1) {
    reduce(x.shape, a.out[0], scale, [x, factor = a.in[1]](auto i) { return x[i] * factor[i]; });
  } else {
    reduce(x.shape, a.out[0], scale, [x](auto i) { return x[i]; });
  }
}

} // namespace

template <class T> Ops broadcast_ops() {
  return {{"broadcast_add", loop_op(broadcast_add<T>, {"alpha"})},
          {"multiply", loop_op(multiply<T>)},
          {"multiply_backward", loop_op(reduce_sum<T>)},
          {"broadcast_multiply", loop_op(multiply<T>)},
          {"broadcast_divide", loop_op(divide<T>)},
          {"broadcast_where", loop_op(where<T>, {"invert"})},
          {"prelu", loop_op(prelu<T>)},
          {"prelu_backward", loop_op(prelu_backward<T>)},
          {"expand", loop_op(expand<T>, {"scale"})},
          {"reduce_sum", loop_op(reduce_sum<T>, {"scale"})}};
}

template Ops broadcast_ops<float>();
template Ops broadcast_ops<double>();

} // namespace bh::cpu
