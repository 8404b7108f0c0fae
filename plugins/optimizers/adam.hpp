// Adam and AdamW by PyTorch's rules. state.hpp says what a method provides.
#pragma once

#include <bench_host/plugin.hpp>
#include <bench_host/random.hpp>

#include <array>
#include <cmath>

namespace bh {

/// `Decoupled` shrinks the weights directly, instead of adding their decay to the gradient.
template <bool Decoupled> class AdamMethod {
public:
  static constexpr const char* name = Decoupled ? "adamw" : "adam";
  static constexpr const char* description =
      Decoupled ? "AdamW by PyTorch's rule" : "Adam by PyTorch's rule";
  static constexpr int state_per_weight = 2;
  static constexpr bool wide_state = true; // In fp16, small squared gradients would round to 0.
  static constexpr std::array options{
      option(BH_OPTION_REAL, "lr", "0.001", "Learning rate"),
      option(BH_OPTION_REAL, "beta1", "0.9", "Decay of the gradient's mean", 0, 0.999999),
      option(BH_OPTION_REAL, "beta2", "0.999", "Decay of its mean square", 0, 0.999999),
      option(BH_OPTION_REAL, "eps", "1e-8", "Added to the denominator", 1e-30),
      option(BH_OPTION_REAL, "weight_decay", Decoupled ? "0.01" : "0",
             Decoupled ? "Decoupled decay, on every parameter" : "L2 penalty, on every parameter")};

  explicit AdamMethod(const Options& given)
      : beta1_(given.number("beta1")), beta2_(given.number("beta2")), eps_(given.number("eps")),
        weight_decay_(given.number("weight_decay")), log_beta1_(std::log(beta1_)),
        log_beta2_(std::log(beta2_)) {}

  bool has_state() const { return true; }

  template <class Real> class Step {
  public:
    BH_HOST_DEVICE Step(const AdamMethod& adam, const bh_step_state& state)
        : unscale_(Real{1} / state.loss_scale),
          one_minus_beta1_(static_cast<Real>(1 - adam.beta1_)),
          one_minus_beta2_(static_cast<Real>(1 - adam.beta2_)), eps_(static_cast<Real>(adam.eps_)),
          rate_(static_cast<Real>(state.learning_rate) / correction(adam.log_beta1_, state)),
          root_gain_(1 / std::sqrt(correction(adam.log_beta2_, state))),
          decay_(adam.weight_decay_ * (Decoupled ? state.learning_rate : 1)) {}

    BH_HOST_DEVICE void apply(Real& weight, Real (&state)[2], Real scaled_gradient) const {
      Real gradient = scaled_gradient * unscale_;
      if (Decoupled) {
        weight -= static_cast<Real>(decay_) * weight;
      } else if (decay_ != 0) {
        // Where the two terms cancel, the division below would magnify a rounding of either.
        gradient = static_cast<Real>(gradient + decay_ * weight);
      }
      Real& mean = state[0];
      Real& square = state[1];
      mean += one_minus_beta1_ * (gradient - mean);
      square += one_minus_beta2_ * (gradient * gradient - square);
      weight -= rate_ * mean / (std::sqrt(square) * root_gain_ + eps_);
    }

  private:
    /// 1 - beta^t, without the cancellation.
    BH_HOST_DEVICE static Real correction(double log_beta, const bh_step_state& state) {
      return -std::expm1(static_cast<Real>(log_beta) * static_cast<Real>(state.updates + 1));
    }

    Real unscale_;
    Real one_minus_beta1_;
    Real one_minus_beta2_;
    Real eps_;
    Real rate_;
    Real root_gain_;
    double decay_;
  };

  void rule(const bh_rule_step& step) const {
    const auto t = static_cast<double>(step.updates + 1);
    const double correction1 = 1 - std::pow(beta1_, t);
    const double correction2 = 1 - std::pow(beta2_, t);
    for (std::uint64_t i = 0; i < step.count; ++i) {
      double& weight = step.weight[i];
      const double gradient = step.gradient[i] + (Decoupled ? 0 : weight_decay_ * weight);
      weight *= Decoupled ? 1 - step.learning_rate * weight_decay_ : 1;
      double& m = step.state[2 * i];
      double& v = step.state[2 * i + 1];
      m = beta1_ * m + (1 - beta1_) * gradient;
      v = beta2_ * v + (1 - beta2_) * gradient * gradient;
      weight -= step.learning_rate * (m / correction1) / (std::sqrt(v / correction2) + eps_);
    }
  }

private:
  double beta1_;
  double beta2_;
  double eps_;
  double weight_decay_;
  double log_beta1_;
  double log_beta2_;
};

using Adam = AdamMethod<false>;
using AdamW = AdamMethod<true>;

} // namespace bh
