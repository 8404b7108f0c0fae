#pragma once

#include "backends/reference_cuda/plain_op.cuh"
#include "common/activation.hpp"

#include <bench_host/dropout.hpp>

namespace bh::reference_cuda {

// The conversion happens in staging.
inline void cast(const Node&, const Arrays& a) {
  const double* x = a.in[0].data;
  double* y = a.out[0].data;
  for_each(a.stream, extent_of(a.out[0]), [=] __device__(Element at) { y[at.i] = x[at.i]; });
}

// Written so that a NaN passes through.
inline void relu(const Node&, const Arrays& a) {
  const double* x = a.in[0].data;
  double* y = a.out[0].data;
  for_each(a.stream, extent_of(a.out[0]),
           [=] __device__(Element at) { y[at.i] = x[at.i] <= 0 ? 0 : x[at.i]; });
}

inline void relu_backward(const Node&, const Arrays& a) {
  const double* dy = a.in[0].data;
  const double* y = a.in[1].data;
  double* dx = a.out[0].data;
  for_each(a.stream, extent_of(a.out[0]), [=] __device__(Element at) {
    const double gradient = dy[at.i];
    dx[at.i] = y[at.i] <= 0 ? 0 : gradient;
  });
}

inline void add(const Node&, const Arrays& a) {
  const double* left = a.in[0].data;
  const double* right = a.in[1].data;
  double* y = a.out[0].data;
  for_each(a.stream, extent_of(a.out[0]),
           [=] __device__(Element at) { y[at.i] = left[at.i] + right[at.i]; });
}

inline void activation(const Node& node, const Arrays& a) {
  const Activation function(node);
  const double* x = a.in[0].data;
  double* y = a.out[0].data;
  for_each(a.stream, extent_of(a.out[0]),
           [=] __device__(Element at) { y[at.i] = function.value(x[at.i]); });
}

inline void activation_backward(const Node& node, const Arrays& a) {
  const Activation function(node);
  const double* dy = a.in[0].data;
  const double* x = a.in[1].data;
  double* dx = a.out[0].data;
  for_each(a.stream, extent_of(a.out[0]),
           [=] __device__(Element at) { dx[at.i] = function.gradient(dy[at.i], x[at.i]); });
}

inline void dropout(const Node& node, const Arrays& a) {
  const DropoutRule rule(node);
  const Shape shape = a.in[0].shape;
  const bh_step_state* state = a.state;
  const double* x = a.in[0].data;
  double* y = a.out[0].data;
  for_each(a.stream, {shape.n, shape.elements() / shape.n}, [=] __device__(Element at) {
    y[at.i] = rule.keeps(state->cursor + at.pixel, at.c) ? x[at.i] * rule.gain() : 0;
  });
}

inline void bias_backward(const Node&, const Arrays& a) {
  channel_sums(a.stream, {extent_of(a.in[0])}, ValueOf{a.in[0].data}, a.out[0].data, a.scratch);
}

inline Ops elementwise_ops() {
  Ops ops{{"cast", plain_op(cast)},
          {"relu", plain_op(relu)},
          {"relu_backward", plain_op(relu_backward)},
          {"add", plain_op(add)},
          {"dropout", plain_op(dropout, {"p", "seed"})},
          {"bias_backward", plain_op(bias_backward, {}, channel_sums_bytes)}};
  for (const auto& [op, entry] : Activation::ops()) {
    ops[op] = plain_op(activation, entry.attributes);
    ops[op + "_backward"] = plain_op(activation_backward, entry.attributes);
  }
  return ops;
}

} // namespace bh::reference_cuda
