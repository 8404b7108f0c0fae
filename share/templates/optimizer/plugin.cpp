// Plain gradient descent with weight decay, on the CPU.
#include <bench_host/numeric.hpp>
#include <bench_host/optimizer.hpp>

#include <array>

namespace {

double load(const bh_span& span, std::uint64_t i) {
  return bh::with_type(static_cast<bh_dtype>(span.dtype), [&](auto zero) {
    return bh::convert<double>(static_cast<decltype(zero)*>(span.data)[i]);
  });
}

void store(const bh_span& span, std::uint64_t i, double value) {
  bh::with_type(static_cast<bh_dtype>(span.dtype), [&](auto zero) {
    static_cast<decltype(zero)*>(span.data)[i] = bh::convert<decltype(zero)>(value);
  });
}

class Optimizer {
public:
  /// How many values `rule` keeps for each weight, such as a momentum.
  static constexpr std::uint64_t state_per_weight = 0;

  /// Take memory for any state from the device, so that it is counted.
  Optimizer(const bh::Device&, const bh::Options& options, std::vector<bh_parameter> parameters)
      : decay_(options.number("weight_decay")), parameters_(std::move(parameters)) {}

  /// Clears that state.
  void restart(bh_stream) {}

  /// The update that is timed.
  void step(const bh_step_state* state, bh_stream) const {
    if (state->overflow != 0) {
      return;
    }
    for (const bh_parameter& parameter : parameters_) {
      for (std::uint64_t i = 0; i < parameter.weight.count; ++i) {
        const double old = load(parameter.weight, i);
        const double gradient = load(parameter.gradient, i) / state->loss_scale;
        store(parameter.weight, i, old - state->learning_rate * (gradient + decay_ * old));
        if (parameter.copy.data != nullptr) {
          store(parameter.copy, i, load(parameter.weight, i));
        }
      }
    }
  }

  /// The same, as plainly as you can state it. The host holds `step` to this.
  void rule(const bh_rule_step& one) const {
    for (std::uint64_t i = 0; i < one.count; ++i) {
      one.weight[i] -= one.learning_rate * (one.gradient[i] + decay_ * one.weight[i]);
    }
  }

private:
  double decay_;
  std::vector<bh_parameter> parameters_;
};

constexpr std::array options{bh::option(BH_OPTION_REAL, "lr", "0.01", "Learning rate"),
                             bh::option(BH_OPTION_REAL, "weight_decay", "0", "L2 penalty")};

} // namespace

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::optimizer_table<Optimizer>>({.name = "my_plugin",
                                                              .version = "0.1",
                                                              .description = "My own optimizer",
                                                              .device = "cpu",
                                                              .options = options});
}
