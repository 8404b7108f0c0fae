// Unscales, updates and rewrites the half copy of each parameter in one pass.
// Built once for each method, which BH_METHOD names.

#include "optimizers/adam.hpp"
#include "optimizers/sgd.hpp"
#include "optimizers/state.hpp"

namespace bh::cpu {

/// Calls `body` with a value of `dtype`'s C++ type, which must be a floating-point one.
template <class Body> void with_real_type(std::int64_t dtype, Body body) {
  with_type(dtype, [&](auto zero) {
    if constexpr (std::is_integral_v<decltype(zero)>) {
      throw Unsupported("an optimizer cannot update integers");
    } else {
      body(zero);
    }
  });
}

template <class Method> class Optimizer : public OptimizerState<Method> {
public:
  using OptimizerState<Method>::OptimizerState;

  void step(const bh_step_state* now, bh_stream) const {
    for (std::size_t i = 0; now->overflow == 0 && i < this->parameters().size(); ++i) {
      const bh_parameter& parameter = this->parameters()[i];
      with_real_type(parameter.weight.dtype, [&](auto weight) {
        with_real_type(parameter.gradient.dtype, [&](auto gradient) {
          update<decltype(weight), decltype(gradient)>(i, *now);
        });
      });
    }
  }

private:
  template <class Weight, class Gradient>
  void update(std::size_t index, const bh_step_state& now) const {
    using Real = std::conditional_t<std::is_same_v<Weight, double>, double, float>;
    using Stored = std::conditional_t<Method::wide_state, Real, Weight>;
    constexpr int arrays = Method::state_per_weight;
    const typename Method::template Step<Real> step(this->method(), now);
    const bh_parameter& parameter = this->parameters()[index];
    auto* weights = static_cast<Weight*>(parameter.weight.data);
    const auto* gradients = static_cast<const Gradient*>(parameter.gradient.data);
    std::array<Stored*, arrays> stored{};
    for (int k = 0; k < arrays; ++k) {
      stored[k] = static_cast<Stored*>(this->state(index, k).data);
    }
    const bh_span copy = parameter.copy;
#pragma omp parallel for firstprivate(step, stored, copy) if (parameter.weight.count > 16384)
    for (std::uint64_t i = 0; i < parameter.weight.count; ++i) {
      Real weight = convert<Real>(weights[i]);
      Real state[arrays] = {};
      for (int k = 0; k < arrays && stored[k] != nullptr; ++k) {
        state[k] = convert<Real>(stored[k][i]);
      }
      step.apply(weight, state, convert<Real>(gradients[i]));
      weights[i] = convert<Weight>(weight);
      for (int k = 0; k < arrays && stored[k] != nullptr; ++k) {
        stored[k][i] = convert<Stored>(state[k]);
      }
      if (copy.data != nullptr && copy.dtype == BH_F16) {
        static_cast<Half*>(copy.data)[i] = convert<Half>(weight);
      } else if (copy.data != nullptr) {
        static_cast<BFloat*>(copy.data)[i] = convert<BFloat>(weight);
      }
    }
  }
};

} // namespace bh::cpu

const bh_plugin* bh_plugin_entry() {
  return bh::describe_optimizer<bh::cpu::Optimizer, bh::BH_METHOD>("cpu");
}
