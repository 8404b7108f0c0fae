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

} // namespace

template <class T> Ops elementwise_ops() {
  Ops ops{{"cast", loop_op(cast<T>)},
          {"relu", loop_op(relu<T>)},
          {"relu_backward", loop_op(relu_backward<T>)},
          {"add", loop_op(add<T>)},
          {"dropout", loop_op(dropout<T>, {"p", "seed"})},
          {"bias_backward", loop_op(bias_backward<T>)}};
  for (const auto& [op, entry] : Activation::ops()) {
    ops[op] = loop_op(activation<T>, entry.attributes);
    ops[op + "_backward"] = loop_op(activation_backward<T>, entry.attributes);
  }
  return ops;
}

template Ops elementwise_ops<float>();
template Ops elementwise_ops<double>();

} // namespace bh::cpu
