// Layer, RMS and group norm. `s` numbers their statistics.
#pragma once

#include "backends/reference_cuda/plain_op.cuh"
#include "common/plain/norm_operands.hpp"

namespace bh::reference_cuda {

class Norm : public plain::NormOperands<double> {
public:
  Norm(const Node& node, const Arrays& a)
      : NormOperands(node, a), by_pixels_(pixels), by_groups_(groups), by_width_(shape.c / groups),
        by_count_(count()) {}

  __device__ std::int64_t statistic_of(Element at) const {
    return by_pixels_.divide(at.pixel).quotient * groups + by_width_.divide(at.c).quotient;
  }

  /// Counts through the elements of the first statistic, then those of the second, and so on.
  __device__ Element element(std::int64_t number) const {
    const auto s = by_count_.divide(number);
    const auto group = by_groups_.divide(s.quotient);
    const auto place = by_width_.divide(s.rest);
    const std::int64_t pixel = group.quotient * pixels + place.quotient;
    const std::int64_t c = group.rest * by_width_.value() + place.rest;
    return {pixel * shape.c + c, pixel, c};
  }

  __device__ double centred(Element at) const {
    return x[at.i] - (mean != nullptr ? mean[statistic_of(at)] : 0);
  }
  __device__ double normalised(Element at) const { return centred(at) * invstd[statistic_of(at)]; }
  __device__ double gain(Element at) const { return gamma != nullptr ? gamma[at.c] : 1; }

private:
  IndexDivisor by_pixels_;
  IndexDivisor by_groups_;
  IndexDivisor by_width_;
  IndexDivisor by_count_;
};

/// A term's share of its statistic's mean, with the elements in Norm::element's order.
template <class Term> struct ShareOfMean {
  Norm norm;
  Term term;
  double count;

  __device__ double operator()(Element at) const { return term(norm.element(at.i)) / count; }
};

/// means[s] = the mean of term(Element) over the elements of s.
template <class Term> void means_of(const Norm& norm, const Arrays& a, Term term, double* means) {
  channel_sums(a.stream, {{norm.count(), 1}, norm.statistics()},
               ShareOfMean<Term>{norm, term, static_cast<double>(norm.count())}, means, a.scratch);
}

inline void norm_forward(const Node& node, const Arrays& a) {
  const Norm norm(node, a);
  const double eps = node.number("eps");
  double* y = a.out[0].data;
  if (norm.mean != nullptr) {
    means_of(norm, a, ValueOf{norm.x}, norm.mean);
  }
  const auto square = [=] __device__(Element at) { return norm.centred(at) * norm.centred(at); };
  means_of(norm, a, square, norm.invstd);
  for_each(a.stream, {norm.statistics(), 1},
           [=] __device__(Element s) { norm.invstd[s.i] = 1 / sqrt(norm.invstd[s.i] + eps); });
  for_each(a.stream, extent_of(a.out[0]), [=] __device__(Element at) {
    y[at.i] = norm.normalised(at) * norm.gain(at) + (norm.beta != nullptr ? norm.beta[at.c] : 0);
  });
}

/// Its scratch holds the partial sums, and then two values for each statistic.
inline void norm_backward(const Node& node, const Arrays& a) {
  const Norm norm(node, a);
  const double* dy = a.in[0].data;
  double* dx = a.out[0].data;
  double* offset = a.scratch + channel_sums_bytes / sizeof(double);
  double* slope = offset + norm.statistics();
  const auto product = [=] __device__(Element at) { return dy[at.i] * norm.normalised(at); };
  if (norm.dgamma != nullptr) {
    channel_sums(a.stream, {extent_of(a.in[0])}, product, norm.dgamma, a.scratch);
  }
  if (norm.dbeta != nullptr) {
    channel_sums(a.stream, {extent_of(a.in[0])}, ValueOf{dy}, norm.dbeta, a.scratch);
  }
  const auto scaled = [=] __device__(Element at) { return dy[at.i] * norm.gain(at); };
  const auto scaled_product = [=] __device__(Element at) {
    return dy[at.i] * norm.gain(at) * norm.normalised(at);
  };
  means_of(norm, a, scaled, offset);
  means_of(norm, a, scaled_product, slope);
  for_each(a.stream, extent_of(a.out[0]), [=] __device__(Element at) {
    const std::int64_t s = norm.statistic_of(at);
    const double centred = dy[at.i] * norm.gain(at) - (norm.mean != nullptr ? offset[s] : 0);
    dx[at.i] = norm.invstd[s] * (centred - norm.normalised(at) * slope[s]);
  });
}

inline Ops norm_ops() {
  const auto prepare_backward = [](const Graph& graph, const Node& node, std::uint32_t) {
    const std::int64_t statistics = graph.input(node, 2).shape.elements();
    return staged_kernel(graph, node, std::bind_front(norm_backward, node),
                         channel_sums_bytes + 2 * sizeof(double) * statistics);
  };
  return {{"layer_norm", plain_op(norm_forward, {"eps"}, channel_sums_bytes)},
          {"layer_norm_backward", {{}, prepare_backward}},
          {"rms_norm", plain_op(norm_forward, {"eps"}, channel_sums_bytes)},
          {"rms_norm_backward", {{}, prepare_backward}},
          {"group_norm", plain_op(norm_forward, {"eps", "groups"}, channel_sums_bytes)},
          {"group_norm_backward", {{"groups"}, prepare_backward}}};
}

} // namespace bh::reference_cuda
