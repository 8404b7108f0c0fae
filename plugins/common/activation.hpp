// The element-wise functions other than ReLU, and their slopes, for every device.
#pragma once

#include <bench_host/graph.hpp>
#include <bench_host/random.hpp>

#include <cmath>
#include <numbers>

namespace bh {

/// What multiplies x in SiLU, in GELU, and in GELU's approximation.
enum class Gating : std::uint8_t { none, logistic, normal, tanh };

class Activation {
public:
  enum class Function : std::uint8_t {
    affine,
    clip,
    elu,
    erf,
    exp,
    gelu,
    hard_sigmoid,
    hard_swish,
    leaky_relu,
    log,
    mish,
    power,
    sigmoid,
    silu,
    softplus,
    tanh
  };

  struct Op {
    Function function;
    std::vector<std::string> attributes = {}; ///< Two at most.
  };

  /// Each also has a backward op, with the same attributes.
  static const std::map<std::string, Op>& ops() {
    static const std::map<std::string, Op> all{
        {"affine", {Function::affine, {"scale", "shift"}}},
        {"clip", {Function::clip, {"min", "max"}}},
        {"elu", {Function::elu, {"alpha", "scale"}}},
        {"erf", {Function::erf}},
        {"exp", {Function::exp}},
        {"gelu", {Function::gelu, {"approximate"}}},
        {"hard_sigmoid", {Function::hard_sigmoid, {"alpha", "beta"}}},
        {"hard_swish", {Function::hard_swish}},
        {"leaky_relu", {Function::leaky_relu, {"negative_slope"}}},
        {"log", {Function::log}},
        {"mish", {Function::mish}},
        {"power", {Function::power, {"exponent"}}},
        {"sigmoid", {Function::sigmoid}},
        {"silu", {Function::silu}},
        {"softplus", {Function::softplus}},
        {"tanh", {Function::tanh}}};
    return all;
  }

  explicit Activation(const Node& node) {
    const Op& op = ops().at(node.op.substr(0, node.op.find("_backward")));
    function_ = op.function;
    if (!op.attributes.empty()) {
      first_ = node.number(op.attributes.front());
      second_ = node.number(op.attributes.back());
    }
    if (function_ == Function::silu || function_ == Function::gelu) {
      gating_ = function_ == Function::silu ? Gating::logistic
                : first_ != 0               ? Gating::tanh
                                            : Gating::normal;
    }
    const bool clips = function_ == Function::clip;
    const auto where = [&](double y) {
      return static_cast<float>(std::clamp(clips ? y : (y - second_) / first_, -3e38, 3e38));
    };
    if (clips || function_ == Function::hard_sigmoid || function_ == Function::hard_swish) {
      first_kink_ = where(clips ? first_ : 0);
      second_kink_ = where(clips ? second_ : 1);
    }
  }

  static Activation gelu(bool approximate) {
    return Activation(Node{"", "gelu", {}, {}, {{"approximate", {approximate ? 1.0 : 0.0}}}});
  }

  BH_HOST_DEVICE Function function() const { return function_; }

  BH_HOST_DEVICE Gating gating() const { return gating_; }

  /// Given its own function as a constant, this lets the compiler drop all the others.
  BH_HOST_DEVICE Activation as(Function known) const {
    Activation copy = *this;
    copy.function_ = known;
    return copy;
  }

  template <class Real> BH_HOST_DEVICE Real value(Real x) const { return at(x).value; }

  /// Where the function is flat this is 0, even if dy is infinite.
  template <class Real> BH_HOST_DEVICE Real gradient(Real dy, Real x) const {
    const Real slope = at(x).slope;
    return slope == 0 ? 0 : dy * slope;
  }

  /// For the functions that clip.
  template <class Real> BH_HOST_DEVICE bool is_clipped(Real x) const {
    return x <= first_kink_ || x >= second_kink_;
  }

private:
  template <class Real> struct Point {
    Real value;
    Real slope;
  };

  template <class Real> BH_HOST_DEVICE Point<Real> at(Real x) const {
    const auto a = static_cast<Real>(first_);
    const auto b = static_cast<Real>(second_);
    switch (function_) {
    case Function::affine:
      return {a * x + b, a};
    case Function::clip:
      return clipped<Real>(x, {x, 1}, a, b);
    case Function::elu:
      return x > 0 ? Point<Real>{b * x, b}
                   : Point<Real>{a * b * std::expm1(x), a * b * std::exp(x)};
    case Function::erf:
      return {std::erf(x), 2 * std::numbers::inv_sqrtpi_v<Real> * std::exp(-x * x)};
    case Function::exp:
      return {std::exp(x), std::exp(x)};
    case Function::gelu:
      return gated(x, gating_ == Gating::tanh ? approximate_cdf(x) : normal_cdf(x));
    case Function::hard_sigmoid:
      return clipped<Real>(x, {a * x + b, a}, 0, 1);
    case Function::hard_swish:
      return gated(x, clipped<Real>(x, {a * x + b, a}, 0, 1));
    case Function::leaky_relu:
      return x > 0 ? Point<Real>{x, 1} : Point<Real>{a * x, a};
    case Function::log:
      return {std::log(x), 1 / x};
    case Function::mish: {
      const Point<Real> inner = softplus(x);
      const Point<Real> outer = hyperbolic_tangent(inner.value);
      return gated<Real>(x, {outer.value, outer.slope * inner.slope});
    }
    case Function::power:
      return {std::pow(x, a), a == 0 ? 0 : a * std::pow(x, a - 1)};
    case Function::sigmoid:
      return logistic(x);
    case Function::silu:
      return gated(x, logistic(x));
    case Function::softplus:
      return softplus(x);
    case Function::tanh:
      break;
    }
    return hyperbolic_tangent(x);
  }

  /// x times its gate.
  template <class Real> BH_HOST_DEVICE static Point<Real> gated(Real x, Point<Real> gate) {
    return {x * gate.value, gate.value + x * gate.slope};
  }

  template <class Real> BH_HOST_DEVICE static Point<Real> logistic(Real x) {
    const Real y = 1 / (1 + std::exp(-x));
    return {y, y * (1 - y)};
  }

  template <class Real> BH_HOST_DEVICE static Point<Real> hyperbolic_tangent(Real x) {
    const Real y = std::tanh(x);
    return {y, 1 - y * y};
  }

  template <class Real> BH_HOST_DEVICE static Point<Real> softplus(Real x) {
    return {(x > 0 ? x : 0) + std::log1p(std::exp(-std::abs(x))), logistic(x).value};
  }

  /// By erfc, since 1 + erf would cancel below zero. A GPU's fp32 takes erf, as PyTorch does: with
  /// erfc it would reach little more than half of its memory's speed.
  template <class Real> BH_HOST_DEVICE static Point<Real> normal_cdf(Real x) {
    constexpr Real root_half = std::numbers::sqrt2_v<Real> / 2;
#ifdef __CUDA_ARCH__
    constexpr bool by_erf = sizeof(Real) == sizeof(float);
#else
    constexpr bool by_erf = false;
#endif
    return {(by_erf ? 1 + std::erf(root_half * x) : std::erfc(-root_half * x)) / 2,
            root_half * std::numbers::inv_sqrtpi_v<Real> * std::exp(-x * x / 2)};
  }

  /// (1 + tanh(u)) / 2 is the logistic function of 2u.
  template <class Real> BH_HOST_DEVICE static Point<Real> approximate_cdf(Real x) {
    constexpr Real gain = 2 * std::numbers::sqrt2_v<Real> * std::numbers::inv_sqrtpi_v<Real>;
    constexpr auto cubic = static_cast<Real>(0.044715);
    const Point<Real> gate = logistic(gain * x * (1 + cubic * x * x));
    return {gate.value, gate.slope * gain * (1 + 3 * cubic * x * x)};
  }

  /// Passes a NaN.
  template <class Real>
  BH_HOST_DEVICE Point<Real> clipped(Real x, Point<Real> line, Real least, Real most) const {
    const Real y = line.value < least ? least : line.value > most ? most : line.value;
    return {y, is_clipped(x) ? 0 : line.slope};
  }

  Function function_;
  Gating gating_ = Gating::none;
  double first_ = 1.0 / 6; // The attributes. These defaults are hard_swish's line.
  double second_ = 0.5;
  float first_kink_ = 0; // In fp32 for every type, so that all agree on which side an x lies.
  float second_kink_ = 0;
};

} // namespace bh
