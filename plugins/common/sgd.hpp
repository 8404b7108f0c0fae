// SGD by PyTorch's rule: what the CPU and CUDA plugins have in common.
#pragma once

#include <bench_host/optimizer.hpp>
#include <bench_host/random.hpp>

#include <array>

namespace bh {

inline constexpr std::array sgd_options{
    option(BH_OPTION_REAL, "lr", "0.01", "Learning rate"),
    option(BH_OPTION_REAL, "momentum", "0", "Momentum factor"),
    option(BH_OPTION_REAL, "dampening", "0", "Share of the gradient kept out of the momentum", 0,
           1),
    option(BH_OPTION_REAL, "weight_decay", "0", "L2 penalty, on every parameter"),
    option(BH_OPTION_BOOL, "nesterov", "false", "Nesterov momentum")};

struct SgdSettings {
  double momentum;
  double dampening;
  double weight_decay;
  bool nesterov;
};

/// One step's constants, in the type that the arithmetic is done in.
template <class Real> class SgdStep {
public:
  BH_HOST_DEVICE SgdStep(const SgdSettings& settings, const bh_step_state& state)
      : rate_(static_cast<Real>(state.learning_rate)), unscale_(Real{1} / state.loss_scale),
        momentum_(static_cast<Real>(settings.momentum)),
        intake_(state.updates == 0 || settings.momentum == 0
                    ? Real{1}
                    : static_cast<Real>(1 - settings.dampening)),
        decay_(static_cast<Real>(settings.weight_decay)), nesterov_(settings.nesterov) {}

  /// `velocity` is zero on the first step, and always where there is no momentum.
  BH_HOST_DEVICE void apply(Real& weight, Real& velocity, Real scaled_gradient) const {
    const Real gradient = scaled_gradient * unscale_ + decay_ * weight;
    velocity = momentum_ * velocity + intake_ * gradient;
    weight -= rate_ * (nesterov_ ? gradient + momentum_ * velocity : velocity);
  }

private:
  Real rate_;
  Real unscale_;
  Real momentum_;
  Real intake_;
  Real decay_;
  bool nesterov_;
};

/// Holds the options and the momentum, which is stored in the type of its weight.
class SgdBase {
public:
  static constexpr std::uint64_t state_per_weight = 1;

  SgdBase(const Device& device, const Options& options, std::vector<bh_parameter> parameters)
      : device_(device), parameters_(std::move(parameters)),
        settings_{options.number("momentum"), options.number("dampening"),
                  options.number("weight_decay"), options.flag("nesterov")} {
    if (settings_.nesterov && (settings_.momentum == 0 || settings_.dampening != 0)) {
      throw Error("sgd: nesterov needs a momentum above 0 and a dampening of 0");
    }
    for (const bh_parameter& parameter : parameters_) {
      offsets_.push_back(velocity_bytes_);
      const std::uint64_t bytes = parameter.weight.count * bh_dtype_bytes(parameter.weight.dtype);
      velocity_bytes_ += settings_.momentum != 0 ? (bytes + 255) / 256 * 256 : 0;
    }
    velocities_ = device_.allocate_zeroed(velocity_bytes_);
  }

  void restart(bh_stream stream) const {
    device_.call(&bh_device_table::fill, velocities_.get(), 0, velocity_bytes_, stream);
  }

  /// Shares no arithmetic with SgdStep, which the host checks against it.
  void rule(const bh_rule_step& step) const {
    for (std::uint64_t i = 0; i < step.count; ++i) {
      double direction = step.gradient[i] + settings_.weight_decay * step.weight[i];
      if (settings_.momentum != 0) {
        double& buffer = step.state[i];
        buffer = step.updates == 0
                     ? direction
                     : settings_.momentum * buffer + (1 - settings_.dampening) * direction;
        direction = settings_.nesterov ? direction + settings_.momentum * buffer : buffer;
      }
      step.weight[i] -= step.learning_rate * direction;
    }
  }

protected:
  const std::vector<bh_parameter>& parameters() const { return parameters_; }
  const SgdSettings& settings() const { return settings_; }

  /// Null where there is no momentum.
  void* velocity(std::size_t parameter) const {
    return settings_.momentum != 0 ? offset_by(velocities_.get(), offsets_[parameter]) : nullptr;
  }

private:
  Device device_;
  std::vector<bh_parameter> parameters_;
  SgdSettings settings_;
  std::vector<std::uint64_t> offsets_;
  std::uint64_t velocity_bytes_ = 0;
  Buffer velocities_;
};

} // namespace bh
