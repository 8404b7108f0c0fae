// Softmax and the losses.
#pragma once

#include "backends/reference_cuda/plain_op.cuh"
#include "common/label_smoothing.hpp"

namespace bh::reference_cuda {

/// A whole warp finds the first of a row's largest values.
__device__ inline std::int64_t argmax(const double* row, std::int64_t classes, int lane) {
  std::int64_t best = 0;
  for (std::int64_t c = lane; c < classes; c += warp_threads) {
    best = row[c] > row[best] ? c : best;
  }
  for (int distance = warp_threads / 2; distance > 0; distance /= 2) {
    const std::int64_t other = __shfl_xor_sync(~0U, best, distance);
    best = row[other] > row[best] || (row[other] == row[best] && other < best) ? other : best;
  }
  return best;
}

__device__ inline double log_sum_exp_above(double largest, const double* row, std::int64_t classes,
                                           int lane) {
  double sum = 0;
  for (std::int64_t c = lane; c < classes; c += warp_threads) {
    sum += exp(row[c] - largest);
  }
  return log(warp_sum(sum));
}

__device__ inline double log_sum_exp(const double* row, std::int64_t classes, int lane) {
  const double largest = row[argmax(row, classes, lane)];
  return largest + log_sum_exp_above(largest, row, classes, lane);
}

inline void softmax(const Node& node, const Arrays& a) {
  const bool logarithms = node.op == "log_softmax";
  const std::int64_t classes = a.in[0].shape.c;
  const double* x = a.in[0].data;
  double* y = a.out[0].data;
  for_each_row(a.stream, a.in[0].shape.pixels(), [=] __device__(std::int64_t row, int lane) {
    // Added to a huge maximum, the rest would be lost.
    const double largest = x[row * classes + argmax(x + row * classes, classes, lane)];
    const double rest = log_sum_exp_above(largest, x + row * classes, classes, lane);
    for (std::int64_t i = row * classes + lane; i < (row + 1) * classes; i += warp_threads) {
      y[i] = logarithms ? x[i] - largest - rest : exp(x[i] - largest - rest);
    }
  });
}

inline void softmax_backward(const Node& node, const Arrays& a) {
  const bool logarithms = node.op == "log_softmax_backward";
  const std::int64_t classes = a.in[0].shape.c;
  const double* dy = a.in[0].data;
  const double* y = a.in[1].data;
  double* dx = a.out[0].data;
  for_each_row(a.stream, a.in[0].shape.pixels(), [=] __device__(std::int64_t row, int lane) {
    double dot = 0;
    for (std::int64_t i = row * classes + lane; i < (row + 1) * classes; i += warp_threads) {
      dot += logarithms ? dy[i] : y[i] * dy[i];
    }
    dot = warp_sum(dot);
    for (std::int64_t i = row * classes + lane; i < (row + 1) * classes; i += warp_threads) {
      dx[i] = logarithms ? dy[i] - exp(y[i]) * dot : y[i] * (dy[i] - dot);
    }
  });
}

inline void sum(const Node&, const Arrays& a) {
  channel_sums(a.stream, {{a.in[0].shape.elements(), 1}}, ValueOf{a.in[0].data}, a.out[0].data,
               a.scratch);
}

inline void sum_backward(const Node& node, const Arrays& a) {
  const double weight = node.number("weight");
  const double* scale = a.in[0].data;
  double* dx = a.out[0].data;
  for_each(a.stream, extent_of(a.out[0]),
           [=] __device__(Element at) { dx[at.i] = *scale * weight; });
}

inline void smooth_losses(double amount, const Arrays& a, double* losses) {
  const std::int64_t pixels = a.in[0].shape.pixels();
  const std::int64_t classes = a.in[0].shape.c;
  const LabelSmoothing<double> smoothing{amount, static_cast<double>(classes)};
  const double* logits = a.in[0].data;
  const double* labels = a.in[1].data;
  for_each_row(a.stream, pixels, [=] __device__(std::int64_t n, int lane) {
    const double* row = logits + n * classes;
    double sum = 0;
    for (std::int64_t c = lane; c < classes; c += warp_threads) {
      sum += row[c];
    }
    sum = warp_sum(sum);
    if (lane == 0) {
      losses[n] += smoothing.loss_term(row[static_cast<std::int64_t>(labels[n])], sum) /
                   static_cast<double>(pixels);
    }
  });
}

inline void smooth_gradient(const Node& node, const Arrays& a) {
  const std::int64_t pixels = a.in[0].shape.pixels();
  const std::int64_t classes = a.in[0].shape.c;
  const LabelSmoothing<double> smoothing{smoothing_of(node), static_cast<double>(classes)};
  const double factor = node.number("weight") / static_cast<double>(pixels);
  const double* labels = a.in[1].data;
  const double* scale = a.in.back().data;
  double* dx = a.out[0].data;
  for_each_row(a.stream, pixels, [=] __device__(std::int64_t n, int lane) {
    const auto label = static_cast<std::int64_t>(labels[n]);
    for (std::int64_t c = lane; c < classes; c += warp_threads) {
      dx[n * classes + c] += smoothing.gradient_term(c == label) * *scale * factor;
    }
  });
}

/// The spatial one also saves each pixel's log-sum-exp. The scratch holds two values for each
/// pixel, and then the partial sums.
inline void cross_entropy(double smoothing, const Arrays& a) {
  const std::int64_t pixels = a.in[0].shape.pixels();
  const std::int64_t classes = a.in[0].shape.c;
  const double* logits = a.in[0].data;
  const double* labels = a.in[1].data;
  double* saved = a.out.size() > 2 ? a.out[2].data : nullptr;
  double* losses = a.scratch;
  double* hits = losses + pixels;
  for_each_row(a.stream, pixels, [=] __device__(std::int64_t n, int lane) {
    const double* row = logits + n * classes;
    const auto label = static_cast<std::int64_t>(labels[n]);
    const double total = log_sum_exp(row, classes, lane);
    const std::int64_t predicted = argmax(row, classes, lane);
    if (lane == 0) {
      losses[n] = (total - row[label]) / static_cast<double>(pixels);
      hits[n] = predicted == label ? 1 : 0;
      if (saved != nullptr) {
        saved[n] = total;
      }
    }
  });
  if (smoothing > 0) {
    smooth_losses(smoothing, a, losses);
  }
  channel_sums(a.stream, {{pixels, 1}}, ValueOf{losses}, a.out[0].data, hits + pixels);
  channel_sums(a.stream, {{pixels, 1}}, ValueOf{hits}, a.out[1].data, hits + pixels);
}

inline void cross_entropy_backward(const Node& node, const Arrays& a) {
  const std::int64_t pixels = a.in[0].shape.pixels();
  const std::int64_t classes = a.in[0].shape.c;
  const double weight = node.number("weight");
  const double* logits = a.in[0].data;
  const double* labels = a.in[1].data;
  const double* saved = a.in.size() > 3 ? a.in[2].data : nullptr;
  const double* scale = a.in.back().data;
  double* dx = a.out[0].data;
  for_each_row(a.stream, pixels, [=] __device__(std::int64_t n, int lane) {
    const double* row = logits + n * classes;
    const auto label = static_cast<std::int64_t>(labels[n]);
    const double total = saved != nullptr ? saved[n] : log_sum_exp(row, classes, lane);
    const double factor = *scale * weight / static_cast<double>(pixels);
    for (std::int64_t c = lane; c < classes; c += warp_threads) {
      dx[n * classes + c] = (exp(row[c] - total) - (c == label ? 1 : 0)) * factor;
    }
  });
  if (smoothing_of(node) > 0) {
    smooth_gradient(node, a);
  }
}

inline void mean_squared_error(const Node&, const Arrays& a) {
  const std::int64_t count = a.in[0].shape.elements();
  const double* x = a.in[0].data;
  const double* target = a.in[1].data;
  const auto term = [=] __device__(Element at) {
    return (x[at.i] - target[at.i]) * (x[at.i] - target[at.i]) / static_cast<double>(count);
  };
  channel_sums(a.stream, {{count, 1}}, term, a.out[0].data, a.scratch);
}

inline void mean_squared_error_backward(const Node& node, const Arrays& a) {
  const double factor = 2 * node.number("weight") / static_cast<double>(a.in[0].shape.elements());
  const double* x = a.in[0].data;
  const double* target = a.in[1].data;
  const double* scale = a.in[2].data;
  double* dx = a.out[0].data;
  for_each(a.stream, extent_of(a.out[0]),
           [=] __device__(Element at) { dx[at.i] = (x[at.i] - target[at.i]) * *scale * factor; });
}

inline Ops loss_ops() {
  const auto prepare_cross_entropy = [](const Graph& graph, const Node& node, std::uint32_t) {
    return staged_kernel(graph, node, std::bind_front(cross_entropy, smoothing_of(node)),
                         2 * sizeof(double) * graph.input(node, 0).shape.pixels() +
                             channel_sums_bytes);
  };
  return {
      {"softmax", plain_op(softmax)},
      {"softmax_backward", plain_op(softmax_backward)},
      {"log_softmax", plain_op(softmax)},
      {"log_softmax_backward", plain_op(softmax_backward)},
      {"sum", plain_op(sum, {}, channel_sums_bytes)},
      {"sum_backward", plain_op(sum_backward, {"weight"})},
      {"cross_entropy", {{"smoothing"}, prepare_cross_entropy}},
      {"cross_entropy_backward", plain_op(cross_entropy_backward, {"weight", "smoothing"})},
      {"spatial_cross_entropy", {{"smoothing"}, prepare_cross_entropy}},
      {"spatial_cross_entropy_backward", plain_op(cross_entropy_backward, {"weight", "smoothing"})},
      {"mean_squared_error", plain_op(mean_squared_error, {}, channel_sums_bytes)},
      {"mean_squared_error_backward", plain_op(mean_squared_error_backward, {"weight"})}};
}

} // namespace bh::reference_cuda
