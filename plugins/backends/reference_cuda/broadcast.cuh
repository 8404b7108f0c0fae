// Ops whose second operand, or whose result, has a size of 1 along some axes.
#pragma once

#include "backends/reference_cuda/plain_op.cuh"
#include "common/plain/index_maps.hpp"

namespace bh::reference_cuda {

/// A small array, read at the elements of a full one.
class Broadcast {
public:
  Broadcast(const Array& small, const Shape& full)
      : data_(small.data), pixels_(full, small.shape), step_(small.shape.c > 1 ? 1 : 0) {}

  __device__ double operator()(Element at) const { return data_[pixels_(at.pixel) + at.c * step_]; }

private:
  const double* data_;
  plain::PixelMap pixels_;
  std::int64_t step_;
};

inline void broadcast_add(const Node& node, const Arrays& a) {
  const double alpha = node.number("alpha");
  const double* x = a.in[0].data;
  const Broadcast b(a.in[1], a.out[0].shape);
  double* y = a.out[0].data;
  for_each(a.stream, extent_of(a.out[0]),
           [=] __device__(Element at) { y[at.i] = x[at.i] + alpha * b(at); });
}

inline void multiply_or_divide(const Node& node, const Arrays& a) {
  const bool divides = node.op == "broadcast_divide";
  const double* x = a.in[0].data;
  const Broadcast b(a.in[1], a.out[0].shape);
  double* y = a.out[0].data;
  for_each(a.stream, extent_of(a.out[0]), [=] __device__(Element at) {
    const double operand = b(at);
    y[at.i] = divides ? x[at.i] / operand : x[at.i] * operand;
  });
}

inline void where(const Node& node, const Arrays& a) {
  const bool invert = node.number("invert") != 0;
  const double* x = a.in[0].data;
  const Broadcast b(a.in[1], a.out[0].shape);
  double* y = a.out[0].data;
  for_each(a.stream, extent_of(a.out[0]), [=] __device__(Element at) {
    y[at.i] = (invert ? b(at) > 0 : b(at) <= 0) ? 0 : x[at.i];
  });
}

/// Both ways, it multiplies its first input by the slope at x.
inline void prelu(const Node&, const Arrays& a) {
  const double* first = a.in[0].data;
  const double* x = a.in[a.in.size() - 2].data;
  const Broadcast slope(a.in.back(), a.out[0].shape);
  double* y = a.out[0].data;
  for_each(a.stream, extent_of(a.out[0]),
           [=] __device__(Element at) { y[at.i] = first[at.i] * (x[at.i] > 0 ? 1 : slope(at)); });
}

inline void expand(const Node& node, const Arrays& a) {
  const double scale = node.number("scale");
  const Broadcast x(a.in[0], a.out[0].shape);
  double* y = a.out[0].data;
  for_each(a.stream, extent_of(a.out[0]), [=] __device__(Element at) { y[at.i] = scale * x(at); });
}

/// To channel_sums, each pixel of y is an image, and channels that are summed are further pixels.
inline void reduce_sum(const Node& node, const Arrays& a) {
  const Shape result = a.out[0].shape;
  const plain::Reduction reduction(a.in[0].shape, result);
  const IndexDivisor terms(reduction.terms());
  const IndexDivisor summed_channels(a.in[0].shape.c / result.c);
  const double scale = node.number("scale");
  const double* x = a.in[0].data;
  const double* factor = a.in.size() > 1 ? a.in[1].data : nullptr;
  const auto term = [=] __device__(Element at) {
    const auto channel = summed_channels.divide(at.pixel);
    const auto pixel = terms.divide(channel.quotient);
    const std::int64_t i = reduction.source(pixel.quotient, pixel.rest) + channel.rest + at.c;
    return scale * x[i] * (factor != nullptr ? factor[i] : 1);
  };
  channel_sums(a.stream, {{terms.value() * summed_channels.value(), result.c}, result.pixels()},
               term, a.out[0].data, a.scratch);
}

inline void multiply_backward(const Node&, const Arrays& a) {
  const double* dy = a.in[0].data;
  const double* x = a.in[1].data;
  channel_sums(
      a.stream, per_sample(a.in[0].shape),
      [=] __device__(Element at) { return dy[at.i] * x[at.i]; }, a.out[0].data, a.scratch);
}

inline Ops broadcast_ops() {
  return {{"broadcast_add", plain_op(broadcast_add, {"alpha"})},
          {"multiply", plain_op(multiply_or_divide)},
          {"multiply_backward", plain_op(multiply_backward, {}, channel_sums_bytes)},
          {"broadcast_multiply", plain_op(multiply_or_divide)},
          {"broadcast_divide", plain_op(multiply_or_divide)},
          {"broadcast_where", plain_op(where, {"invert"})},
          {"prelu", plain_op(prelu)},
          {"prelu_backward", plain_op(prelu)},
          {"expand", plain_op(expand, {"scale"})},
          {"reduce_sum", plain_op(reduce_sum, {"scale"}, channel_sums_bytes)}};
}

} // namespace bh::reference_cuda
