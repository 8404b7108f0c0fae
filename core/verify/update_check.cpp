#include "verify/update_check.hpp"

#include "verify/update_rules.hpp"

#include <numeric>

namespace bh::host {
namespace {

/// Of a large tensor, the rule is applied to so many elements spread evenly, and to its last ones.
constexpr std::int64_t spread_elements = 1 << 14;
constexpr std::int64_t last_elements = 1 << 11;

std::int64_t sample_stride(std::int64_t elements) { return elements / spread_elements | 1; }

/// The index in the tensor of the i-th sampled element.
std::int64_t sampled_index(std::int64_t elements, std::int64_t sample_size, std::int64_t i) {
  return sample_size == elements || i >= sample_size - last_elements ? elements - sample_size + i
                                                                     : i * sample_stride(elements);
}

double largest_of(const Values& values) {
  return std::transform_reduce(
      values.begin(), values.end(), 0.0, [](double a, double b) { return std::max(a, b); },
      [](double value) { return std::abs(value); });
}

} // namespace

UpdateChecker::UpdateChecker(const StepRunner& runner, Oracle& oracle)
    : runner_(runner), oracle_(oracle), rule_(known_rule(runner.optimizer_spec())),
      state_per_weight_(known_rule_state) {
  if (!rule_) {
    rule_ = std::bind_front(&StepRunner::apply_rule, &runner);
    state_per_weight_ = runner.state_per_weight();
    elementwise_ = false;
  }
}

Values UpdateChecker::sample(const Array& array) {
  const std::int64_t elements = array.shape.elements();
  const std::int64_t stride = sample_stride(elements);
  if (!elementwise_ || stride == 1) {
    return oracle_.download(array);
  }
  const Array picked = oracle_.make({elements / stride + last_elements}, BH_F64);
  const auto copy = [&](std::int64_t from, std::int64_t step, std::int64_t to, std::int64_t count) {
    void* first = offset_by(array.data.get(), from * bh_dtype_bytes(array.dtype));
    oracle_.checker().convert({0,
                               {first, array.dtype, {count, 1, 1, 1}, {step, 1, 1, 1}},
                               dense_view({count}, BH_F64, offset_by(picked.data.get(), to * 8)),
                               0,
                               1,
                               0,
                               0,
                               0,
                               0});
  };
  copy(0, stride, 0, elements / stride);
  copy(elements - last_elements, 1, elements / stride, last_elements);
  return oracle_.download(picked);
}

Finding UpdateChecker::check(const Trial& trial, const bh_step_state& before,
                             const Arrays& results) {
  const std::vector<Variable>& variables = trial.graphs.network().variables;
  Finding worst;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (variables[i].gradient >= 0) {
      worst.consider(check_variable(i, trial, before, results.at(variables[i].gradient)));
    }
  }
  return worst;
}

Finding UpdateChecker::check_variable(std::size_t index, const Trial& trial,
                                      const bh_step_state& state, const Array& scaled_gradient) {
  const Variable& variable = runner_.network().variables[index];
  const Tensor& tensor = runner_.network().tensor(variable.tensor);
  const bh_dtype dtype = variable.has_master ? BH_F32 : tensor.dtype;
  const Values before = sample(oracle_.convert(trial.probe.variables[index], dtype));
  const Array updated = oracle_.fetch(runner_.place(index, Storage::value));
  const Values after = sample(updated);
  const Values gradient = sample(scaled_gradient);
  // Adam divides by a gradient's size, and so magnifies its rounding where decay cancels it.
  const auto apply = [&](double gain, Values& rule_state) {
    Values weights = before;
    Values unscaled = gradient;
    std::ranges::for_each(unscaled, [&](double& value) { value *= gain / state.loss_scale; });
    rule_state.resize(before.size() * state_per_weight_);
    rule_({sizeof(bh_rule_step), before.size(), state.updates, state.learning_rate, weights.data(),
           unscaled.data(), rule_state.data()});
    return weights;
  };
  const Values expected = apply(1, states_[index].exact);
  const Values perturbed = apply(1 + 0x1p-21, states_[index].perturbed);
  had_gradients_ |= largest_of(gradient) > 0;
  moved_ |= after != before;
  if (dtype == BH_F16 && largest_of(states_[index].exact) > 0x1p15) {
    return {}; // Its momentum may rightly have overflowed.
  }

  const auto [unit, least] = resolution(dtype);
  const double slack = std::max(8 * unit, runner_.optimizer_spec().name == "sgd" ? 1e-5 : 1e-4);
  const double typical = std::sqrt(
      std::transform_reduce(before.begin(), before.end(), expected.begin(), 0.0, std::plus(),
                            [](double a, double b) { return (a - b) * (a - b); }) /
      static_cast<double>(before.size()));
  Finding worst{0, 1, "the update of " + tensor.name, "is off, in roundings, by"};
  std::int64_t at = 0;
  for (std::int64_t i = 0; i < std::ssize(before); ++i) {
    const double allowed = 2 * (unit * std::abs(expected[i]) + least) +
                           slack * (std::abs(expected[i] - before[i]) + typical) +
                           std::abs(perturbed[i] - expected[i]);
    if (const double error = std::abs(after[i] - expected[i]) / allowed; !(error <= worst.error)) {
      worst.error = std::isnan(error) ? HUGE_VAL : error;
      at = i;
    }
  }
  worst.detail =
      element_text(tensor.shape, sampled_index(tensor.shape.elements(), std::ssize(before), at),
                   after[at], expected[at]);
  if (const Node* node = trial.graphs.evaluator().source_of(variable.gradient); !worst.passed()) {
    worst.detail += ' ' + node_text(trial.graphs.network().graph, *node);
  }
  if (variable.has_master && worst.passed()) {
    worst.consider(check_copy(index, updated));
  }
  return worst;
}

Finding UpdateChecker::check_copy(std::size_t index, const Array& master) {
  const TensorRef placed = runner_.place(index, Storage::copy);
  if (placed.view.data == nullptr) {
    return {};
  }
  const Array copy = oracle_.fetch(placed);
  const Array rounded = oracle_.convert(master, copy.dtype);
  const bh_comparison found = oracle_.compare(copy, rounded);
  if (!std::isfinite(found.expected_squares)) {
    return {};
  }
  const Network& network = runner_.network();
  return {found.worst / (2 * resolution(copy.dtype).first), 1,
          "the half copy of " + network.tensor(network.variables[index].tensor).name,
          "is off, in roundings, by",
          element_text(copy.shape, found.worst_index, found.worst_actual, found.worst_expected)};
}

} // namespace bh::host
