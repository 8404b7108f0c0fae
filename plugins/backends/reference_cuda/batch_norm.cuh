#pragma once

#include "backends/reference_cuda/plain_op.cuh"

namespace bh::reference_cuda {

inline void batch_norm(const Node& node, const Arrays& a) {
  const Extent extent = extent_of(a.in[0]);
  const auto count = static_cast<double>(extent.pixels);
  const double eps = node.number("eps");
  const double momentum = node.number("momentum");
  const double* x = a.in[0].data;
  const double* gamma = a.in[1].data;
  const double* beta = a.in[2].data;
  const double* old_mean = a.in[3].data;
  const double* old_variance = a.in[4].data;
  double* y = a.out[0].data;
  double* mean = a.out[1].data;
  double* invstd = a.out[2].data;
  double* new_mean = a.out[3].data;
  double* new_variance = a.out[4].data;

  channel_sums(a.stream, {extent}, ValueOf{x}, mean, a.scratch);
  for_each(a.stream, {1, extent.channels}, [=] __device__(Element at) { mean[at.c] /= count; });
  const auto square = [=] __device__(Element at) {
    return (x[at.i] - mean[at.c]) * (x[at.i] - mean[at.c]);
  };
  channel_sums(a.stream, {extent}, square, invstd, a.scratch);
  for_each(a.stream, {1, extent.channels}, [=] __device__(Element at) {
    const double squares = invstd[at.c];
    invstd[at.c] = 1 / sqrt(squares / count + eps);
    new_mean[at.c] = (1 - momentum) * old_mean[at.c] + momentum * mean[at.c];
    new_variance[at.c] = (1 - momentum) * old_variance[at.c] + momentum * (squares / (count - 1));
  });
  for_each(a.stream, extent, [=] __device__(Element at) {
    y[at.i] = (x[at.i] - mean[at.c]) * invstd[at.c] * gamma[at.c] + beta[at.c];
  });
}

inline void batch_norm_inference(const Node& node, const Arrays& a) {
  const double eps = node.number("eps");
  const double* x = a.in[0].data;
  const double* gamma = a.in[1].data;
  const double* beta = a.in[2].data;
  const double* mean = a.in[3].data;
  const double* variance = a.in[4].data;
  double* y = a.out[0].data;
  for_each(a.stream, extent_of(a.in[0]), [=] __device__(Element at) {
    y[at.i] = (x[at.i] - mean[at.c]) * rsqrt(variance[at.c] + eps) * gamma[at.c] + beta[at.c];
  });
}

inline void batch_norm_backward(const Node&, const Arrays& a) {
  const Extent extent = extent_of(a.in[0]);
  const double share = 1 / static_cast<double>(extent.pixels);
  const double* dy = a.in[0].data;
  const double* x = a.in[1].data;
  const double* gamma = a.in[2].data;
  const double* mean = a.in[3].data;
  const double* invstd = a.in[4].data;
  double* dx = a.out[0].data;
  double* dgamma = a.out[1].data;
  double* dbeta = a.out[2].data;

  channel_sums(a.stream, {extent}, ValueOf{dy}, dbeta, a.scratch);
  const auto product = [=] __device__(Element at) {
    return dy[at.i] * ((x[at.i] - mean[at.c]) * invstd[at.c]);
  };
  channel_sums(a.stream, {extent}, product, dgamma, a.scratch);
  for_each(a.stream, extent, [=] __device__(Element at) {
    const double normalised = (x[at.i] - mean[at.c]) * invstd[at.c];
    dx[at.i] =
        gamma[at.c] * invstd[at.c] * (dy[at.i] - (dbeta[at.c] + normalised * dgamma[at.c]) * share);
  });
}

inline Ops batch_norm_ops() {
  return {{"batch_norm", plain_op(batch_norm, {"eps", "momentum"}, channel_sums_bytes)},
          {"batch_norm_inference", plain_op(batch_norm_inference, {"eps"})},
          {"batch_norm_backward", plain_op(batch_norm_backward, {}, channel_sums_bytes)}};
}

} // namespace bh::reference_cuda
