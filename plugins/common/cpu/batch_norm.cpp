#include "common/cpu/loops.hpp"

namespace bh::cpu {
namespace {

template <class T> void normalise(const Arrays<T>& a, const T* mean, const T* invstd) {
  for_each(a.out[0].shape,
           [=, x = a.in[0], gamma = a.in[1], beta = a.in[2], y = a.out[0]](auto i, auto c) {
             y[i] = (x[i] - mean[c]) * invstd[c] * gamma[c] + beta[c];
           });
}

template <class T> void batch_norm(const Node& node, const Arrays<T>& a) {
  const Array<T> x = a.in[0];
  const Array<T> mean = a.out[1];
  const Array<T> invstd = a.out[2];
  const auto count = static_cast<double>(x.shape.pixels());
  const double momentum = node.number("momentum");
  // std::lerp would drop a NaN.
  const auto blend = [=](double old, double value) {
    return static_cast<T>((1 - momentum) * old + momentum * value);
  };

  const auto sums = channel_sums(x.shape, [=](auto i, auto) { return x[i]; });
  for_each(mean.shape, [&](auto, auto c) { mean[c] = static_cast<T>(sums[c] / count); });
  const auto squares =
      channel_sums(x.shape, [=](auto i, auto c) { return (x[i] - mean[c]) * (x[i] - mean[c]); });
  for (std::int64_t c = 0; c < x.shape.c; ++c) {
    invstd[c] = static_cast<T>(1 / std::sqrt(squares[c] / count + node.number("eps")));
    a.out[3][c] = blend(a.in[3][c], mean[c]);
    a.out[4][c] = blend(a.in[4][c], squares[c] / (count - 1));
  }
  normalise(a, mean.data, invstd.data);
}

template <class T> void batch_norm_inference(const Node& node, const Arrays<T>& a) {
  std::vector<T> invstd(a.in[0].shape.c);
  for (std::int64_t c = 0; c < a.in[0].shape.c; ++c) {
    invstd[c] = static_cast<T>(1 / std::sqrt(a.in[4][c] + node.number("eps")));
  }
  normalise(a, a.in[3].data, invstd.data());
}

template <class T> void batch_norm_backward(const Node&, const Arrays<T>& a) {
  const Array<T> dy = a.in[0];
  const Array<T> gamma = a.in[2];
  const Array<T> invstd = a.in[4];
  const Array<T> dgamma = a.out[1];
  const Array<T> dbeta = a.out[2];
  const auto normalised = [=, x = a.in[1], mean = a.in[3]](auto i, auto c) {
    return (x[i] - mean[c]) * invstd[c];
  };
  const auto sums = channel_sums(dy.shape, [=](auto i, auto) { return dy[i]; });
  const auto dots =
      channel_sums(dy.shape, [=](auto i, auto c) { return dy[i] * normalised(i, c); });
  std::ranges::transform(sums, dbeta.data, convert<T, double>);
  std::ranges::transform(dots, dgamma.data, convert<T, double>);

  const T share = T{1} / static_cast<T>(dy.shape.pixels());
  for_each(dy.shape, [=, dx = a.out[0]](auto i, auto c) {
    dx[i] = gamma[c] * invstd[c] * (dy[i] - (dbeta[c] + normalised(i, c) * dgamma[c]) * share);
  });
}

} // namespace

template <class T> Ops batch_norm_ops() {
  return {{"batch_norm", loop_op(batch_norm<T>, {"eps", "momentum"})},
          {"batch_norm_inference", loop_op(batch_norm_inference<T>, {"eps"})},
          {"batch_norm_backward", loop_op(batch_norm_backward<T>)}};
}

template Ops batch_norm_ops<float>();
template Ops batch_norm_ops<double>();

} // namespace bh::cpu
