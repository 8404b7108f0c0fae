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
  return {{"cross_entropy", loop_op(cross_entropy<T>)},
          {"cross_entropy_backward", loop_op(cross_entropy_backward<T>, {"weight"})}};
}

template Ops loss_ops<float>();
template Ops loss_ops<double>();

} // namespace bh::cpu
