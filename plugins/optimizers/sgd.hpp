// SGD by PyTorch's rule. state.hpp says what a method provides.
#pragma once

#include <bench_host/plugin.hpp>
#include <bench_host/random.hpp>

#include <array>

namespace bh {

class Sgd {
public:
  static constexpr const char* name = "sgd";
  static constexpr const char* description = "SGD by PyTorch's rule";
  static constexpr int state_per_weight = 1;
  static constexpr bool wide_state = false;
  static constexpr std::array options{
      option(BH_OPTION_REAL, "lr", "0.01", "Learning rate"),
      option(BH_OPTION_REAL, "momentum", "0", "Momentum factor"),
      option(BH_OPTION_REAL, "dampening", "0", "Share of the gradient kept out of the momentum", 0,
             1),
      option(BH_OPTION_REAL, "weight_decay", "0", "L2 penalty, on every parameter"),
      option(BH_OPTION_BOOL, "nesterov", "false", "Nesterov momentum")};

  explicit Sgd(const Options& given)
      : momentum_(given.number("momentum")), dampening_(given.number("dampening")),
        weight_decay_(given.number("weight_decay")), nesterov_(given.flag("nesterov")) {
    if (nesterov_ && (momentum_ == 0 || dampening_ != 0)) {
      throw Error("sgd: nesterov needs a momentum above 0 and a dampening of 0");
    }
  }

  bool has_state() const { return momentum_ != 0; }

  template <class Real> class Step {
  public:
    BH_HOST_DEVICE Step(const Sgd& sgd, const bh_step_state& state)
        : rate_(static_cast<Real>(state.learning_rate)), unscale_(Real{1} / state.loss_scale),
          momentum_(static_cast<Real>(sgd.momentum_)),
          gradient_gain_(state.updates == 0 || sgd.momentum_ == 0
                             ? Real{1}
                             : static_cast<Real>(1 - sgd.dampening_)),
          decay_(static_cast<Real>(sgd.weight_decay_)), nesterov_(sgd.nesterov_) {}

    BH_HOST_DEVICE void apply(Real& weight, Real (&state)[1], Real scaled_gradient) const {
      const Real gradient = scaled_gradient * unscale_ + decay_ * weight;
      Real& velocity = state[0];
      velocity = momentum_ * velocity + gradient_gain_ * gradient;
      weight -= rate_ * (nesterov_ ? gradient + momentum_ * velocity : velocity);
    }

  private:
    Real rate_;
    Real unscale_;
    Real momentum_;
    Real gradient_gain_;
    Real decay_;
    bool nesterov_;
  };

  void rule(const bh_rule_step& step) const {
    for (std::uint64_t i = 0; i < step.count; ++i) {
      double direction = step.gradient[i] + weight_decay_ * step.weight[i];
      if (momentum_ != 0) {
        double& buffer = step.state[i];
        buffer = step.updates == 0 ? direction : momentum_ * buffer + (1 - dampening_) * direction;
        direction = nesterov_ ? direction + momentum_ * buffer : buffer;
      }
      step.weight[i] -= step.learning_rate * direction;
    }
  }

private:
  double momentum_;
  double dampening_;
  double weight_decay_;
  bool nesterov_;
};

} // namespace bh
