#include "common/activation.hpp"
#include "common/cpu/loops.hpp"

#include <bench_host/dropout.hpp>

namespace bh::cpu {
namespace {

// The conversion happens in staging.
template <class T> void cast(const Node&, const Arrays<T>& a) {
  for_each(a.out[0].shape, [x = a.in[0], y = a.out[0]](auto i, auto) { y[i] = x[i]; });
}

// Written so that a NaN passes through.
template <class T> void relu(const Node&, const Arrays<T>& a) {
  for_each(a.out[0].shape,
           [x = a.in[0], y = a.out[0]](auto i, auto) { y[i] = x[i] <= 0 ? T{0} : x[i]; });
}

template <class T> void relu_backward(const Node&, const Arrays<T>& a) {
  for_each(a.out[0].shape, [dy = a.in[0], y = a.in[1], dx = a.out[0]](auto i, auto) {
    const T gradient = dy[i];
    dx[i] = y[i] <= 0 ? T{0} : gradient;
  });
}

template <class T> void add(const Node&, const Arrays<T>& a) {
  for_each(a.out[0].shape, [left = a.in[0], right = a.in[1], y = a.out[0]](auto i, auto) {
    y[i] = left[i] + right[i];
  });
}

template <class T> void activation(const Node& node, const Arrays<T>& a) {
  for_each(a.out[0].shape, [function = Activation(node), x = a.in[0], y = a.out[0]](auto i, auto) {
    y[i] = function.value(x[i]);
  });
}

template <class T> void activation_backward(const Node& node, const Arrays<T>& a) {
  for_each(a.out[0].shape, [function = Activation(node), dy = a.in[0], x = a.in[1], dx = a.out[0]](
                               auto i, auto) { dx[i] = function.gradient(dy[i], x[i]); });
}

template <class T> void multiply(const Node&, const Arrays<T>& a) {
  const Shape shape = a.out[0].shape;
  const std::int64_t shared = shape.pixels() / a.in[1].shape.pixels(); // Pixels with one factor.
  for_each(shape, [=, x = a.in[0], factor = a.in[1], y = a.out[0]](auto i, auto c) {
    y[i] = x[i] * factor[i / shape.c / shared * shape.c + c];
  });
}

template <class T> void multiply_backward(const Node&, const Arrays<T>& a) {
  Shape image = a.in[0].shape;
  image.n = 1;
  for (std::int64_t n = 0; n < a.in[0].shape.n; ++n) {
    const auto sums = channel_sums(
        image, [dy = &a.in[0][n * image.elements()],
                x = &a.in[1][n * image.elements()]](auto i, auto) { return dy[i] * x[i]; });
    std::ranges::transform(sums, &a.out[0][n * image.c], convert<T, double>);
  }
}

template <class T> void reshape(const Node&, const Arrays<T>& a) {
  const Shape from = a.in[0].shape;
  const Shape to = a.out[0].shape;
  const std::int64_t size = to.elements() / to.n;
  for_each(to, [=, x = a.in[0], y = a.out[0]](auto i, auto c) {
    const std::int64_t place = c * to.h * to.w + i % size / to.c;
    y[i] = x[i - i % size + place % (from.h * from.w) * from.c + place / (from.h * from.w)];
  });
}

template <class T> void dropout(const Node& node, const Arrays<T>& a) {
  const DropoutRule rule(node);
  const std::int64_t per_sample = a.in[0].shape.elements() / a.in[0].shape.n;
  for_each(a.out[0].shape, [=, x = a.in[0], y = a.out[0], first = a.state->cursor](auto i, auto) {
    y[i] = rule.keeps(first + i / per_sample, i % per_sample) ? x[i] * static_cast<T>(rule.gain())
                                                              : T{0};
  });
}

template <class T> void bias_backward(const Node&, const Arrays<T>& a) {
  const auto sums = channel_sums(a.in[0].shape, [dy = a.in[0]](auto i, auto) { return dy[i]; });
  std::ranges::transform(sums, a.out[0].data, convert<T, double>);
}

template <class T> void concat(const Node&, const Arrays<T>& a) {
  const Array<T> y = a.out[0];
#pragma omp parallel for
  for (std::int64_t pixel = 0; pixel < y.shape.pixels(); ++pixel) {
    T* next = &y[pixel * y.shape.c];
    for (const Array<T>& x : a.in) {
      next = std::copy_n(&x[pixel * x.shape.c], x.shape.c, next);
    }
  }
}

template <class T> void slice(const Node& node, const Arrays<T>& a) {
  const Array<T> x = a.in[0];
  const Array<T> y = a.out[0];
  const auto offset = static_cast<std::int64_t>(node.number("offset"));
#pragma omp parallel for
  for (std::int64_t pixel = 0; pixel < y.shape.pixels(); ++pixel) {
    std::copy_n(&x[pixel * x.shape.c + offset], y.shape.c, &y[pixel * y.shape.c]);
  }
}

} // namespace

template <class T> Ops elementwise_ops() {
  Ops ops{{"cast", loop_op(cast<T>)},
          {"relu", loop_op(relu<T>)},
          {"relu_backward", loop_op(relu_backward<T>)},
          {"add", loop_op(add<T>)},
          {"multiply", loop_op(multiply<T>)},
          {"multiply_backward", loop_op(multiply_backward<T>)},
          {"reshape", loop_op(reshape<T>)},
          {"dropout", loop_op(dropout<T>, {"p", "seed"})},
          {"bias_backward", loop_op(bias_backward<T>)},
          {"concat", loop_op(concat<T>)},
          {"slice", loop_op(slice<T>, {"offset"})}};
  for (const auto& [op, entry] : Activation::ops()) {
    ops[op] = loop_op(activation<T>, entry.attributes);
    ops[op + "_backward"] = loop_op(activation_backward<T>, entry.attributes);
  }
  return ops;
}

template Ops elementwise_ops<float>();
template Ops elementwise_ops<double>();

} // namespace bh::cpu
