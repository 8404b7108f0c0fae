// The element-wise functions other than ReLU, and their slopes, for every device.
#pragma once

#include <bench_host/graph.hpp>
#include <bench_host/random.hpp>

#include <cmath>
#include <numbers>

namespace bh {

class Activation {
public:
  enum class Function : std::uint8_t {
    clip,
    sigmoid,
    silu,
    hard_sigmoid,
    hard_swish,
    leaky_relu,
    gelu,
    gelu_tanh
  };

  struct Op {
    Function function;
    std::vector<std::string> attributes = {};
  };

  /// Each also has a backward op, with the same attributes.
  static const std::map<std::string, Op>& ops() {
    static const std::map<std::string, Op> all{
        {"clip", {Function::clip, {"min", "max"}}},
        {"sigmoid", {Function::sigmoid}},
        {"silu", {Function::silu}},
        {"hard_sigmoid", {Function::hard_sigmoid, {"alpha", "beta"}}},
        {"hard_swish", {Function::hard_swish}},
        {"leaky_relu", {Function::leaky_relu, {"negative_slope"}}},
        {"gelu", {Function::gelu, {"approximate"}}}};
    return all;
  }

  explicit Activation(const Node& node)
      : function_(ops().at(node.op.substr(0, node.op.find("_backward"))).function) {
    if (function_ == Function::clip) {
      line_ = {1, 0, node.number("min"), node.number("max")};
    } else if (function_ == Function::hard_sigmoid) {
      line_ = {node.number("alpha"), node.number("beta"), 0, 1};
    } else if (function_ == Function::leaky_relu) {
      negative_slope_ = node.number("negative_slope");
    } else if (function_ == Function::gelu && node.number("approximate") != 0) {
      function_ = Function::gelu_tanh;
    }
    const auto where = [&](double y) {
      return static_cast<float>(std::clamp((y - line_.offset) / line_.slope, -3e38, 3e38));
    };
    first_kink_ = where(line_.least);
    second_kink_ = where(line_.most);
  }

  template <class Real> BH_HOST_DEVICE Real value(Real x) const { return at(x).value; }

  /// Where the function is flat this is 0, even if dy is infinite.
  template <class Real> BH_HOST_DEVICE Real gradient(Real dy, Real x) const {
    const Real slope = at(x).slope;
    return slope == 0 ? 0 : dy * slope;
  }

private:
  struct Line {
    double slope;
    double offset;
    double least;
    double most;
  };

  template <class Real> struct Point {
    Real value;
    Real slope;
  };

  template <class Real> BH_HOST_DEVICE Point<Real> at(Real x) const {
    switch (function_) {
    case Function::sigmoid:
      return logistic(x);
    case Function::silu:
      return gated(x, logistic(x));
    case Function::hard_swish:
      return gated(x, clipped_line(x));
    case Function::leaky_relu:
      return leaky(x);
    case Function::gelu:
      return gated(x, normal_cdf(x));
    case Function::gelu_tanh:
      return gated(x, approximate_cdf(x));
    default:
      return clipped_line(x);
    }
  }

  /// x times its gate.
  template <class Real> BH_HOST_DEVICE static Point<Real> gated(Real x, Point<Real> gate) {
    return {x * gate.value, gate.value + x * gate.slope};
  }

  template <class Real> BH_HOST_DEVICE static Point<Real> logistic(Real x) {
    const Real y = 1 / (1 + std::exp(-x));
    return {y, y * (1 - y)};
  }

  template <class Real> BH_HOST_DEVICE Point<Real> leaky(Real x) const {
    const Real slope = x > 0 ? 1 : static_cast<Real>(negative_slope_);
    return {slope * x, slope};
  }

  /// By erfc, since 1 + erf would cancel below zero.
  template <class Real> BH_HOST_DEVICE static Point<Real> normal_cdf(Real x) {
    constexpr Real root_half = std::numbers::sqrt2_v<Real> / 2;
    return {std::erfc(-root_half * x) / 2,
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
  template <class Real> BH_HOST_DEVICE Point<Real> clipped_line(Real x) const {
    const auto slope = static_cast<Real>(line_.slope);
    const auto least = static_cast<Real>(line_.least);
    const auto most = static_cast<Real>(line_.most);
    const Real y = slope * x + static_cast<Real>(line_.offset);
    const Real clipped = y < least ? least : y > most ? most : y;
    return {clipped, x <= first_kink_ || x >= second_kink_ ? 0 : slope};
  }

  Function function_;
  Line line_{1.0 / 6, 0.5, 0, 1};
  double negative_slope_ = 0;
  float first_kink_; // In fp32 for every type, so that all agree on which side an x lies.
  float second_kink_;
};

} // namespace bh
