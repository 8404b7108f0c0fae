#include "common/sgd.hpp"

#include <bench_host/numeric.hpp>

namespace bh {
namespace {

/// Calls `body` with a value of `dtype`'s C++ type, which must be a floating-point one.
template <class Body> void with_real_type(std::int64_t dtype, Body body) {
  with_type(dtype, [&](auto zero) {
    if constexpr (std::is_integral_v<decltype(zero)>) {
      throw Unsupported("sgd: cannot update integers");
    } else {
      body(zero);
    }
  });
}

class Sgd : public SgdBase {
public:
  using SgdBase::SgdBase;

  void step(const bh_step_state* state, bh_stream) const {
    for (std::size_t i = 0; state->overflow == 0 && i < parameters().size(); ++i) {
      const bh_parameter& parameter = parameters()[i];
      with_real_type(parameter.weight.dtype, [&](auto weight) {
        with_real_type(parameter.gradient.dtype, [&](auto gradient) {
          update<decltype(weight), decltype(gradient)>(parameter, velocity(i), *state);
        });
      });
    }
  }

private:
  template <class Weight, class Gradient>
  void update(const bh_parameter& parameter, void* velocity, const bh_step_state& state) const {
    using Real = std::conditional_t<std::is_same_v<Weight, double>, double, float>;
    const SgdStep<Real> step(settings(), state);
    auto* weights = static_cast<Weight*>(parameter.weight.data);
    auto* velocities = static_cast<Weight*>(velocity);
    const auto* gradients = static_cast<const Gradient*>(parameter.gradient.data);
    const bh_span copy = parameter.copy;
#pragma omp parallel for if (parameter.weight.count > 16384)
    for (std::uint64_t i = 0; i < parameter.weight.count; ++i) {
      Real weight = convert<Real>(weights[i]);
      Real speed = velocities != nullptr ? convert<Real>(velocities[i]) : Real{0};
      step.apply(weight, speed, convert<Real>(gradients[i]));
      weights[i] = convert<Weight>(weight);
      if (velocities != nullptr) {
        velocities[i] = convert<Weight>(speed);
      }
      if (copy.data != nullptr && copy.dtype == BH_F16) {
        static_cast<Half*>(copy.data)[i] = convert<Half>(weight);
      } else if (copy.data != nullptr) {
        static_cast<BFloat*>(copy.data)[i] = convert<BFloat>(weight);
      }
    }
  }
};

} // namespace
} // namespace bh

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::optimizer_table<bh::Sgd>>(
      {.name = "sgd",
       .version = BH_VERSION,
       .description = "SGD by PyTorch's rule, in one pass",
       .device = "cpu",
       .options = bh::sgd_options});
}
