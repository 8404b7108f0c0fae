#include "verify/step_check.hpp"

#include <fmt/format.h>

#include <limits>

namespace bh::host {
namespace {

double largest_size(const Values& values) {
  double largest = 0;
#pragma omp parallel for reduction(max : largest) if (values.size() > 16384)
  for (const double value : values) {
    largest = std::max(largest, std::abs(value));
  }
  return largest;
}

/// A power of two that brings the largest gradient near 2^10: far from fp16's largest value, and
/// with small gradients well clear of its smallest.
double fitting_scale(const Network& network, const Oracle& oracle, const Team& team) {
  double largest = 0;
  for (const OracleStep& step : oracle) {
    largest = std::max(largest, largest_size(step.input_gradient));
    for (std::size_t i = 0; i < step.values.size(); ++i) {
      largest =
          std::max(largest, network.variables[i].trainable() ? largest_size(step.values[i]) : 0.0);
    }
  }
  return std::exp2(std::clamp(std::floor(std::log2(1024 / team.largest(largest))), -14.0, 15.0));
}

/// The largest error of one weight, as a multiple of what rounding the weight and the optimizer's
/// arithmetic and state can explain.
double update_error(const Values& before, const Values& after, const Values& expected,
                    bh_dtype dtype) {
  const double typical = root_mean_square(expected, before);
  const double unit = resolution(dtype).first;
  const double least = resolution(dtype).second;
  const double slack = std::max(8 * unit, 1e-4);
  double worst = 0;
#pragma omp parallel for reduction(max : worst) if (before.size() > 16384)
  for (std::size_t i = 0; i < before.size(); ++i) {
    const double allowed = 2 * unit * std::abs(expected[i]) + least +
                           slack * (std::abs(expected[i] - before[i]) + typical);
    const double error = std::abs(after[i] - expected[i]) / allowed;
    worst = std::max(worst, std::isnan(error) ? std::numeric_limits<double>::infinity() : error);
  }
  return worst;
}

/// The size that a gradient's error is measured against, at least. Some true gradients are zero,
/// because a later batch norm undoes any shift or gain: those of a bias in front of it, and of a
/// gamma and beta with only pooling in between. Their terms are as large as the preceding weight's.
double least_size(const Network& network, std::size_t i, const std::vector<Values>& expected) {
  const Purpose purpose = network.variables[i].purpose;
  if (purpose == Purpose::bias || purpose == Purpose::beta) {
    return std::max(root_mean_square(expected[i - 1]), least_size(network, i - 1, expected));
  }
  for (std::size_t before = i; purpose == Purpose::gamma && before-- > 0;) {
    if (network.variables[before].purpose == Purpose::weight) {
      const double size = root_mean_square(expected[before]);
      return root_mean_square(expected[i]) < size / 20 ? size : 0;
    }
  }
  return 0;
}

double gradient_error(const Network& network, std::size_t i, const Values& actual,
                      const std::vector<Values>& expected) {
  return relative_error(actual, expected[i], least_size(network, i, expected));
}

class StepChecker {
public:
  StepChecker(Subject& subject, const Oracle& oracle, double allowance)
      : subject_(subject), network_(subject.network()), oracle_(oracle),
        scale_(fitting_scale(network_, oracle, subject.team())), allowance_(allowance),
        rule_states_(network_.variables.size()) {
    const Workload& workload = subject_.workload();
    tolerance_ =
        tolerances_for(workload.amp.dtype, (workload.compile_flags & BH_ALLOW_TF32) != 0).step;
  }

  StepFindings run() && {
    for (step_ = 0; step_ < checked_steps && findings_.fault() == nullptr; ++step_) {
      check_step();
      // Any other fault ends the cell, but this one may be tried again, by all ranks or none.
      if (const double error = subject_.team().largest(findings_.gradient.error);
          error > findings_.gradient.error) {
        consider_gradient(error, "a parameter on another rank");
      }
    }
    return findings_;
  }

private:
  void check_step() {
    const Workload& workload = subject_.workload();
    const ValueSource source = weights_for_step(network_, workload.seed, step_);
    if (step_ == 0) {
      subject_.restart(source);
    } else {
      subject_.load(source); // The optimizer's state and the gradients stay.
    }
    std::vector<Values> weights(network_.variables.size());
    for (std::size_t i = 0; subject_.updates() && i < weights.size(); ++i) {
      weights[i] = subject_.value(i);
    }
    subject_.edit_state([&](bh_step_state& state) {
      state.loss_scale = static_cast<float>(scale_);
      state.loss_sum = 0;
    });
    subject_.run_steps(std::array{subject_.full_step()});

    check_results(read_results(subject_, network_, scale_), oracle_[step_]);
    const std::vector<Values>& expected = expected_values();
    for (std::size_t i = 0; i < weights.size(); ++i) {
      if (network_.variables[i].gradient >= 0) {
        const Values gradient = subject_.unscaled_gradient(i, scale_);
        consider_gradient(gradient_error(network_, i, gradient, expected), name(i));
        if (subject_.updates()) {
          check_update(i, weights[i], gradient);
        }
      } else if (!network_.variables[i].trainable()) {
        findings_.statistics.consider(
            {relative_error(subject_.value(i), oracle_[step_].values[i], 0.01), tolerance_,
             place(name(i))});
      }
    }
    if (subject_.read_state().skipped != 0) {
      findings_.update = {HUGE_VAL, 1, place("by the overflow flag, a gradient")};
    }
  }

  void check_results(const OracleStep& actual, const OracleStep& expected) {
    if (network_.loss >= 0) {
      findings_.loss.consider(
          {relative_error({actual.loss}, {expected.loss}, 1), tolerance_ / 10, place("the loss")});
    } else {
      findings_.output.consider(
          {relative_error(actual.output, expected.output), tolerance_ / 2, place("the output")});
    }
    if (network_.input_gradient >= 0) {
      consider_gradient(relative_error(actual.input_gradient, expected.input_gradient),
                        "the input");
    }
  }

  void consider_gradient(double error, const std::string& owner) {
    findings_.gradient.consider(
        {error, std::max(tolerance_, allowance_), place("the gradient of " + owner)});
  }

  void check_update(std::size_t i, const Values& before, const Values& gradient) {
    const Variable& variable = network_.variables[i];
    Values expected = before;
    subject_.apply_rule(step_, expected, gradient, rule_states_[i]);
    const Values after = subject_.value(i);
    const bh_dtype stored = network_.tensor(variable.tensor).dtype;
    findings_.update.consider(
        {update_error(before, after, expected, variable.has_master ? BH_F32 : stored), 1,
         place("the update of " + name(i))});
    if (const Values copy = variable.has_master ? subject_.copy(i) : Values(); !copy.empty()) {
      findings_.update.consider(
          {update_error(after, copy, after, stored), 1, place("the half copy of " + name(i))});
    }
  }

  /// The oracle's for this step, with the earlier ones added where gradients pile up.
  const std::vector<Values>& expected_values() {
    const std::vector<Values>& fresh = oracle_[step_].values;
    if (!subject_.gradients_pile_up()) {
      return fresh;
    }
    piled_.resize(fresh.size());
    for (std::size_t i = 0; i < fresh.size(); ++i) {
      piled_[i].resize(fresh[i].size());
      std::ranges::transform(piled_[i], fresh[i], piled_[i].begin(), std::plus());
    }
    return piled_;
  }

  const std::string& name(std::size_t i) const {
    return network_.tensor(network_.variables[i].tensor).name;
  }

  std::string place(const std::string& what) const {
    return fmt::format("{} in step {}", what, step_ + 1);
  }

  Subject& subject_;
  const Network& network_;
  const Oracle& oracle_;
  double scale_;
  double allowance_;
  double tolerance_ = 0;
  std::vector<Values> piled_;
  std::vector<Values> rule_states_;
  int step_ = 0;
  StepFindings findings_;
};

} // namespace

const Finding* StepFindings::fault() const {
  for (const Finding* finding : {&statistics, &output, &loss, &gradient, &update}) {
    if (!finding->passed()) {
      return finding;
    }
  }
  return nullptr;
}

StepFindings check_steps(Subject& subject, const Oracle& oracle, double allowance) {
  return StepChecker(subject, oracle, allowance).run();
}

double rounding_noise(const OpenBackend& backend, const Workload& workload, const Dataset& data,
                      const Oracle& oracle, Progress& progress, int draw) {
  const Network network = workload.network(workload.input.n);
  const AmpPolicy types = workload.amp.level > 0 ? workload.amp : AmpPolicy{1, BH_F16};
  const Oracle rounded = compute_oracle(backend, workload, data, progress, types,
                                        fitting_scale(network, oracle, *workload.team), draw);
  double noise = 0;
  const auto consider = [&](double error) {
    noise = std::isfinite(error) ? std::max(noise, error) : noise;
  };
  for (int step = 0; step < checked_steps; ++step) {
    if (network.input_gradient >= 0) {
      consider(relative_error(rounded[step].input_gradient, oracle[step].input_gradient));
    }
    for (std::size_t i = 0; i < network.variables.size(); ++i) {
      if (network.variables[i].trainable()) {
        consider(gradient_error(network, i, rounded[step].values[i], oracle[step].values));
      }
    }
  }
  return workload.team->largest(noise);
}

} // namespace bh::host
