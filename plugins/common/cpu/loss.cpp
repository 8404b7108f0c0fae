// Softmax and the losses.
#include "common/cpu/loops.hpp"
#include "common/label_smoothing.hpp"

#include <numeric>

namespace bh::cpu {
namespace {

/// In two terms, since the second would be lost beside a huge maximum.
template <class T>
std::pair<double, double> split_log_sum_exp(const T* logits, std::int64_t classes) {
  const T largest = *std::max_element(logits, logits + classes);
  return {largest,
          std::log(sum_over(classes, [=](auto c) { return std::exp(logits[c] - largest); }))};
}

template <class T> double log_sum_exp(const T* logits, std::int64_t classes) {
  const auto [largest, rest] = split_log_sum_exp(logits, classes);
  return largest + rest;
}

template <class T> void softmax(const Node& node, const Arrays<T>& a) {
  const bool logarithms = node.op == "log_softmax";
  const Shape shape = a.in[0].shape;
#pragma omp parallel for if (shape.elements() > 16384)
  for (std::int64_t row = 0; row < shape.elements(); row += shape.c) {
    const auto [largest, rest] = split_log_sum_exp(&a.in[0][row], shape.c);
    for (std::int64_t i = row; i < row + shape.c; ++i) {
      const double logarithm = a.in[0][i] - largest - rest;
      a.out[0][i] = static_cast<T>(logarithms ? logarithm : std::exp(logarithm));
    }
  }
}

template <class T> void softmax_backward(const Node&, const Arrays<T>& a) {
  const Array<T> dy = a.in[0];
  const Array<T> y = a.in[1];
#pragma omp parallel for if (y.shape.elements() > 16384)
  for (std::int64_t row = 0; row < y.shape.elements(); row += y.shape.c) {
    const double dot = std::inner_product(&y[row], &y[row] + y.shape.c, &dy[row], 0.0);
    for (std::int64_t i = row; i < row + y.shape.c; ++i) {
      a.out[0][i] = static_cast<T>(y[i] * (dy[i] - dot));
    }
  }
}

template <class T> void log_softmax_backward(const Node&, const Arrays<T>& a) {
  const Array<T> dy = a.in[0];
  const Array<T> y = a.in[1];
#pragma omp parallel for if (y.shape.elements() > 16384)
  for (std::int64_t row = 0; row < y.shape.elements(); row += y.shape.c) {
    const double total = sum_over(y.shape.c, [=](auto c) { return dy[row + c]; });
    for (std::int64_t i = row; i < row + y.shape.c; ++i) {
      a.out[0][i] = static_cast<T>(dy[i] - std::exp(y[i]) * total);
    }
  }
}

template <class T> void sum(const Node&, const Arrays<T>& a) {
  const auto sums = channel_sums(a.in[0].shape, [x = a.in[0]](auto i, auto) { return x[i]; });
  a.out[0][0] = static_cast<T>(std::accumulate(sums.begin(), sums.end(), 0.0));
}

template <class T> void sum_backward(const Node& node, const Arrays<T>& a) {
  const auto factor = static_cast<T>(a.in[0][0] * node.number("weight"));
  for_each(a.out[0].shape, [=, dx = a.out[0]](auto i, auto) { dx[i] = factor; });
}

/// The spatial one also saves each pixel's log-sum-exp.
template <class T> void cross_entropy(const Node& node, const Arrays<T>& a) {
  const Shape shape = a.in[0].shape;
  const LabelSmoothing<double> smoothing{smoothing_of(node), static_cast<double>(shape.c)};
  std::vector<double> losses(shape.pixels());
  std::int64_t correct = 0;
#pragma omp parallel for reduction(+ : correct) if (shape.elements() > 16384)
  for (std::int64_t pixel = 0; pixel < shape.pixels(); ++pixel) {
    const T* logits = &a.in[0][pixel * shape.c];
    const auto label = static_cast<std::int64_t>(a.in[1][pixel]);
    const double total = log_sum_exp(logits, shape.c);
    losses[pixel] = total - logits[label];
    if (smoothing.amount > 0) { // Or else a logit of minus infinity would give NaN.
      losses[pixel] +=
          smoothing.loss_term(logits[label], std::accumulate(logits, logits + shape.c, 0.0));
    }
    correct += std::max_element(logits, logits + shape.c) == logits + label ? 1 : 0;
    if (a.out.size() > 2) {
      a.out[2][pixel] = static_cast<T>(total);
    }
  }
  const double loss = std::accumulate(losses.begin(), losses.end(), 0.0);
  a.out[0][0] = static_cast<T>(loss / static_cast<double>(shape.pixels()));
  a.out[1][0] = static_cast<T>(correct);
}

template <class T> void cross_entropy_backward(const Node& node, const Arrays<T>& a) {
  const Shape shape = a.in[0].shape;
  const LabelSmoothing<double> smoothing{smoothing_of(node), static_cast<double>(shape.c)};
  const double factor =
      a.in.back()[0] * node.number("weight") / static_cast<double>(shape.pixels());
#pragma omp parallel for if (shape.elements() > 16384)
  for (std::int64_t pixel = 0; pixel < shape.pixels(); ++pixel) {
    const T* logits = &a.in[0][pixel * shape.c];
    const auto label = static_cast<std::int64_t>(a.in[1][pixel]);
    const double total = a.in.size() > 3 ? a.in[2][pixel] : log_sum_exp(logits, shape.c);
    for (std::int64_t c = 0; c < shape.c; ++c) {
      const double plain = std::exp(logits[c] - total) - (c == label ? 1 : 0);
      a.out[0][pixel * shape.c + c] =
          static_cast<T>((plain + smoothing.gradient_term(c == label)) * factor);
    }
  }
}

template <class T> void mean_squared_error(const Node&, const Arrays<T>& a) {
  const auto sums = channel_sums(a.in[0].shape, [x = a.in[0], target = a.in[1]](auto i, auto) {
    return (x[i] - target[i]) * (x[i] - target[i]);
  });
  const auto count = static_cast<double>(a.in[0].shape.elements());
  a.out[0][0] = static_cast<T>(std::accumulate(sums.begin(), sums.end(), 0.0) / count);
}

template <class T> void mean_squared_error_backward(const Node& node, const Arrays<T>& a) {
  const auto count = static_cast<double>(a.in[0].shape.elements());
  const auto factor = static_cast<T>(2 * a.in[2][0] * node.number("weight") / count);
  for_each(a.out[0].shape, [=, x = a.in[0], target = a.in[1], dx = a.out[0]](auto i, auto) {
    dx[i] = (x[i] - target[i]) * factor;
  });
}

} // namespace

template <class T> Ops loss_ops() {
  return {{"softmax", loop_op(softmax<T>)},
          {"softmax_backward", loop_op(softmax_backward<T>)},
          {"log_softmax", loop_op(softmax<T>)},
          {"log_softmax_backward", loop_op(log_softmax_backward<T>)},
          {"sum", loop_op(sum<T>)},
          {"sum_backward", loop_op(sum_backward<T>, {"weight"})},
          {"cross_entropy", loop_op(cross_entropy<T>, {"smoothing"})},
          {"cross_entropy_backward", loop_op(cross_entropy_backward<T>, {"weight", "smoothing"})},
          {"spatial_cross_entropy", loop_op(cross_entropy<T>, {"smoothing"})},
          {"spatial_cross_entropy_backward",
           loop_op(cross_entropy_backward<T>, {"weight", "smoothing"})},
          {"mean_squared_error", loop_op(mean_squared_error<T>)},
          {"mean_squared_error_backward", loop_op(mean_squared_error_backward<T>, {"weight"})}};
}

template Ops loss_ops<float>();
template Ops loss_ops<double>();

} // namespace bh::cpu
