// The element-wise functions other than ReLU, and their slopes, for every device.
#pragma once

#include <bench_host/graph.hpp>
#include <bench_host/random.hpp>

#include <cmath>

namespace bh {

class Activation {
public:
  /// Each op, with its attributes. It also has a backward op with the same ones.
  static const std::map<std::string, std::vector<std::string>>& ops() {
    static const std::map<std::string, std::vector<std::string>> all{
        {"clip", {"min", "max"}},
        {"sigmoid", {}},
        {"silu", {}},
        {"hard_sigmoid", {"alpha", "beta"}},
        {"hard_swish", {}}};
    return all;
  }

  explicit Activation(const Node& node)
      : smooth_(node.op.starts_with("si")),
        gates_(node.op.starts_with("silu") || node.op.starts_with("hard_swish")) {
    if (node.op.starts_with("clip")) {
      line_ = {1, 0, node.number("min"), node.number("max")};
    } else if (node.op.starts_with("hard_sigmoid")) {
      line_ = {node.number("alpha"), node.number("beta"), 0, 1};
    }
    const auto where = [&](double y) {
      return static_cast<float>(std::clamp((y - line_.offset) / line_.slope, -3e38, 3e38));
    };
    first_kink_ = where(line_.least);
    second_kink_ = where(line_.most);
  }

  template <class Real> BH_HOST_DEVICE Real value(Real x) const {
    return gates_ ? x * curve(x) : curve(x);
  }

  /// Where the function is flat this is 0, even if dy is infinite.
  template <class Real> BH_HOST_DEVICE Real gradient(Real dy, Real x) const {
    const Real y = curve(x);
    const bool flat = x <= first_kink_ || x >= second_kink_;
    const Real rise = smooth_ ? y * (1 - y) : flat ? 0 : static_cast<Real>(line_.slope);
    const Real slope = gates_ ? y + x * rise : rise;
    return slope == 0 ? 0 : dy * slope;
  }

private:
  struct Line {
    double slope;
    double offset;
    double least;
    double most;
  };

  /// Passes a NaN.
  template <class Real> BH_HOST_DEVICE Real curve(Real x) const {
    if (smooth_) {
      return 1 / (1 + std::exp(-x));
    }
    const Real y = static_cast<Real>(line_.slope) * x + static_cast<Real>(line_.offset);
    const auto least = static_cast<Real>(line_.least);
    const auto most = static_cast<Real>(line_.most);
    return y < least ? least : y > most ? most : y;
  }

  bool smooth_; // The logistic curve, or else a clipped line.
  bool gates_;  // x times the curve.
  Line line_{1.0 / 6, 0.5, 0, 1};
  float first_kink_; // In fp32 for every type, so that all agree on which side an x lies.
  float second_kink_;
};

} // namespace bh
