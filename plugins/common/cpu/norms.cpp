// Layer, RMS and group norm. `s` numbers their statistics.
#include "common/cpu/loops.hpp"
#include "common/plain/norm_operands.hpp"

namespace bh::cpu {
namespace {

using plain::NormOperands;

template <class T> std::vector<int> channel_groups(const NormOperands<T>& norm) {
  std::vector<int> groups(norm.shape.c);
  for (std::int64_t c = 0; c < norm.shape.c; ++c) {
    groups[c] = static_cast<int>(c / (norm.shape.c / norm.groups));
  }
  return groups;
}

/// Calls visit(element, channel, s) for each element, in parallel.
template <class T, class Visit> void for_each_normed(const NormOperands<T>& norm, Visit visit) {
  const std::int64_t channels = norm.shape.c;
  const std::vector<int> groups = channel_groups(norm);
#pragma omp parallel for if (norm.shape.elements() > 16384)
  for (std::int64_t pixel = 0; pixel < norm.shape.pixels(); ++pixel) {
    const std::int64_t first = pixel / norm.pixels * norm.groups;
    if (norm.groups == 1) { // Without the look-up, this vectorises.
#pragma omp simd
      for (std::int64_t c = 0; c < channels; ++c) {
        visit(pixel * channels + c, c, first);
      }
    } else {
      for (std::int64_t c = 0; c < channels; ++c) {
        visit(pixel * channels + c, c, first + groups[c]);
      }
    }
  }
}

/// The mean of term(element, channel, s) for each s.
template <class T, class Term> std::vector<T> means_of(const NormOperands<T>& norm, Term term) {
  const std::int64_t channels = norm.shape.c;
  const auto count = static_cast<double>(norm.count());
  std::vector<T> means(norm.statistics());
  if (norm.pixels == 1 && norm.groups == 1) {
#pragma omp parallel for if (norm.shape.elements() > 16384)
    for (std::int64_t s = 0; s < norm.statistics(); ++s) {
      means[s] = static_cast<T>(
          sum_over(channels, [&](auto c) { return term(s * channels + c, c, s); }) / count);
    }
    return means;
  }
  const std::vector<int> groups = channel_groups(norm);
  const std::int64_t width = channels / norm.groups;
  for (std::int64_t n = 0; n < norm.shape.n; ++n) {
    const auto sums = channel_sums({norm.pixels, channels}, [&](auto i, auto c) {
      return term(n * norm.pixels * channels + i, c, n * norm.groups + groups[c]);
    });
    for (std::int64_t group = 0; group < norm.groups; ++group) {
      means[n * norm.groups + group] =
          static_cast<T>(sum_over(width, [&](auto c) { return sums[group * width + c]; }) / count);
    }
  }
  return means;
}

/// The values of an optional operand.
template <class T> std::vector<T> values_or(const T* data, std::int64_t count, T absent) {
  return data != nullptr ? std::vector<T>(data, data + count) : std::vector<T>(count, absent);
}

template <class T> void norm_forward(const Node& node, const Arrays<T>& a) {
  const NormOperands<T> norm(node, a);
  const T* x = norm.x;
  std::vector<T> mean(norm.statistics(), 0);
  if (norm.mean != nullptr) {
    mean = means_of(norm, [=](auto i, auto, auto) { return x[i]; });
    std::ranges::copy(mean, norm.mean);
  }
  const auto variance =
      means_of(norm, [&](auto i, auto, auto s) { return (x[i] - mean[s]) * (x[i] - mean[s]); });
  std::ranges::transform(variance, norm.invstd, [eps = node.number("eps")](double value) {
    return static_cast<T>(1 / std::sqrt(value + eps));
  });
  const auto gamma = values_or(norm.gamma, norm.shape.c, T{1});
  const auto beta = values_or(norm.beta, norm.shape.c, T{0});
  for_each_normed(norm, [&, y = a.out[0]](auto i, auto c, auto s) {
    y[i] = (x[i] - mean[s]) * norm.invstd[s] * gamma[c] + beta[c];
  });
}

template <class T> void norm_backward(const Node& node, const Arrays<T>& a) {
  const NormOperands<T> norm(node, a);
  const Array<T> dy = a.in[0];
  const Array<T> dx = a.out[0];
  const Array<T> normalised = dx; // Until dx replaces it.
  const auto mean = values_or(norm.mean, norm.statistics(), T{0});
  const auto gamma = values_or(norm.gamma, norm.shape.c, T{1});
  for_each_normed(
      norm, [&](auto i, auto, auto s) { normalised[i] = (norm.x[i] - mean[s]) * norm.invstd[s]; });
  if (norm.dgamma != nullptr) {
    const auto dots = channel_sums(dy.shape, [=](auto i, auto) { return dy[i] * normalised[i]; });
    std::ranges::transform(dots, norm.dgamma, convert<T, double>);
  }
  if (norm.dbeta != nullptr) {
    const auto sums = channel_sums(dy.shape, [=](auto i, auto) { return dy[i]; });
    std::ranges::transform(sums, norm.dbeta, convert<T, double>);
  }
  const auto offset = norm.mean == nullptr
                          ? std::vector<T>(norm.statistics(), 0)
                          : means_of(norm, [&](auto i, auto c, auto) { return dy[i] * gamma[c]; });
  const auto slope =
      means_of(norm, [&](auto i, auto c, auto) { return dy[i] * gamma[c] * normalised[i]; });
  for_each_normed(norm, [&](auto i, auto c, auto s) {
    dx[i] = norm.invstd[s] * (dy[i] * gamma[c] - offset[s] - normalised[i] * slope[s]);
  });
}

} // namespace

template <class T> Ops norm_ops() {
  return {{"layer_norm", loop_op(norm_forward<T>, {"eps"})},
          {"layer_norm_backward", loop_op(norm_backward<T>)},
          {"rms_norm", loop_op(norm_forward<T>, {"eps"})},
          {"rms_norm_backward", loop_op(norm_backward<T>)},
          {"group_norm", loop_op(norm_forward<T>, {"eps", "groups"})},
          {"group_norm_backward", loop_op(norm_backward<T>, {"groups"})}};
}

template Ops norm_ops<float>();
template Ops norm_ops<double>();

} // namespace bh::cpu
