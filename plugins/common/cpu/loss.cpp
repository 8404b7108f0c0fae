// Softmax and the losses.
#include "common/cpu/loops.hpp"

namespace bh::cpu {
namespace {

template <class T> double log_sum_exp(const T* logits, std::int64_t classes) {
  const double largest = *std::max_element(logits, logits + classes);
  double sum = 0;
  for (std::int64_t c = 0; c < classes; ++c) {
    sum += std::exp(logits[c] - largest);
  }
  return largest + std::log(sum);
}

template <class T> void softmax(const Node&, const Arrays<T>& a) {
  const Shape shape = a.in[0].shape;
#pragma omp parallel for if (shape.elements() > 16384)
  for (std::int64_t row = 0; row < shape.elements(); row += shape.c) {
    const double total = log_sum_exp(&a.in[0][row], shape.c);
    for (std::int64_t i = row; i < row + shape.c; ++i) {
      a.out[0][i] = static_cast<T>(std::exp(a.in[0][i] - total));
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

template <class T> void sum(const Node&, const Arrays<T>& a) {
  const auto sums = channel_sums(a.in[0].shape, [x = a.in[0]](auto i, auto) { return x[i]; });
  a.out[0][0] = static_cast<T>(std::accumulate(sums.begin(), sums.end(), 0.0));
}

template <class T> void sum_backward(const Node& node, const Arrays<T>& a) {
  const auto factor = static_cast<T>(a.in[0][0] * node.number("weight"));
  for_each(a.out[0].shape, [=, dx = a.out[0]](auto i, auto) { dx[i] = factor; });
}

template <class T> void cross_entropy(const Node&, const Arrays<T>& a) {
  const Shape shape = a.in[0].shape;
  double loss = 0;
  std::int64_t correct = 0;
  for (std::int64_t n = 0; n < shape.n; ++n) {
    const T* logits = &a.in[0][n * shape.c];
    const auto label = static_cast<std::int64_t>(a.in[1][n]);
    loss += log_sum_exp(logits, shape.c) - logits[label];
    correct += std::max_element(logits, logits + shape.c) == logits + label ? 1 : 0;
  }
  a.out[0][0] = static_cast<T>(loss / static_cast<double>(shape.n));
  a.out[1][0] = static_cast<T>(correct);
}

template <class T> void cross_entropy_backward(const Node& node, const Arrays<T>& a) {
  const Shape shape = a.in[0].shape;
  const double factor = a.in[2][0] * node.number("weight") / static_cast<double>(shape.n);
  for (std::int64_t n = 0; n < shape.n; ++n) {
    const T* logits = &a.in[0][n * shape.c];
    const auto label = static_cast<std::int64_t>(a.in[1][n]);
    const double total = log_sum_exp(logits, shape.c);
    for (std::int64_t c = 0; c < shape.c; ++c) {
      const double probability = std::exp(logits[c] - total);
      a.out[0][n * shape.c + c] = static_cast<T>((probability - (c == label ? 1 : 0)) * factor);
    }
  }
}

} // namespace

template <class T> Ops loss_ops() {
  return {{"softmax", loop_op(softmax<T>)},
          {"softmax_backward", loop_op(softmax_backward<T>)},
          {"sum", loop_op(sum<T>)},
          {"sum_backward", loop_op(sum_backward<T>, {"weight"})},
          {"cross_entropy", loop_op(cross_entropy<T>)},
          {"cross_entropy_backward", loop_op(cross_entropy_backward<T>, {"weight"})}};
}

template Ops loss_ops<float>();
template Ops loss_ops<double>();

} // namespace bh::cpu
