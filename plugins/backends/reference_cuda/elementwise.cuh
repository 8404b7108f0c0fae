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

inline void multiply(const Node&, const Arrays& a) {
  const Extent extent = extent_of(a.out[0]);
  const IndexDivisor shared(extent.pixels / a.in[1].shape.pixels()); // Pixels with one factor.
  const double* x = a.in[0].data;
  const double* factor = a.in[1].data;
  double* y = a.out[0].data;
  for_each(a.stream, extent, [=] __device__(Element at) {
    y[at.i] = x[at.i] * factor[shared.divide(at.pixel).quotient * extent.channels + at.c];
  });
}

inline void multiply_backward(const Node&, const Arrays& a) {
  const double* dy = a.in[0].data;
  const double* x = a.in[1].data;
  channel_sums(
      a.stream, per_sample(a.in[0].shape),
      [=] __device__(Element at) { return dy[at.i] * x[at.i]; }, a.out[0].data, a.scratch);
}

inline void reshape(const Node&, const Arrays& a) {
  const std::int64_t from_channels = a.in[0].shape.c;
  const IndexDivisor from_pixels(a.in[0].shape.h * a.in[0].shape.w);
  const IndexDivisor to_pixels(a.out[0].shape.h * a.out[0].shape.w);
  const double* x = a.in[0].data;
  double* y = a.out[0].data;
  for_each(a.stream, extent_of(a.out[0]), [=] __device__(Element at) {
    const auto to = to_pixels.divide(at.pixel);
    const auto from = from_pixels.divide(at.c * to_pixels.value() + to.rest);
    y[at.i] = x[(to.quotient * from_pixels.value() + from.rest) * from_channels + from.quotient];
  });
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

inline void concat(const Node&, const Arrays& a) {
  const std::int64_t channels = a.out[0].shape.c;
  double* y = a.out[0].data;
  for (const Array& part : a.in) {
    const double* x = part.data;
    for_each(a.stream, extent_of(part),
             [=] __device__(Element at) { y[at.pixel * channels + at.c] = x[at.i]; });
    y += part.shape.c;
  }
}

inline void slice(const Node& node, const Arrays& a) {
  const std::int64_t channels = a.in[0].shape.c;
  const double* x = a.in[0].data + static_cast<std::int64_t>(node.number("offset"));
  double* y = a.out[0].data;
  for_each(a.stream, extent_of(a.out[0]),
           [=] __device__(Element at) { y[at.i] = x[at.pixel * channels + at.c]; });
}

inline Ops elementwise_ops() {
  Ops ops{{"cast", plain_op(cast)},
          {"relu", plain_op(relu)},
          {"relu_backward", plain_op(relu_backward)},
          {"add", plain_op(add)},
          {"multiply", plain_op(multiply)},
          {"multiply_backward", plain_op(multiply_backward, {}, channel_sums_bytes)},
          {"reshape", plain_op(reshape)},
          {"dropout", plain_op(dropout, {"p", "seed"})},
          {"bias_backward", plain_op(bias_backward, {}, channel_sums_bytes)},
          {"concat", plain_op(concat)},
          {"slice", plain_op(slice, {"offset"})}};
  for (const auto& [op, entry] : Activation::ops()) {
    ops[op] = plain_op(activation, entry.attributes);
    ops[op + "_backward"] = plain_op(activation_backward, entry.attributes);
  }
  return ops;
}

} // namespace bh::reference_cuda
