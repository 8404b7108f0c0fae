#include "verify/update_check.hpp"

#include "verify/update_rules.hpp"

#include <fmt/format.h>

#include <numeric>
#include <ranges>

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

double distance_between(const Values& a, const Values& b) {
  return std::sqrt(std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0, std::plus(),
                                         [](double x, double y) { return (x - y) * (x - y); }));
}

} // namespace

/// One variable's update, or a sample of it.
struct UpdateChecker::Change {
  const GroupStep& step;
  Shape shape;
  bh_dtype dtype;
  Values before;
  Values after;
  Values scaled_gradient;

  /// What the rule makes of `before`, with gradients that are `gain` times as large.
  Values by_rule(Values& state, double gain = 1, std::uint64_t draw = 0) const {
    Values weights = before;
    Values gradient = scaled_gradient;
    std::ranges::for_each(gradient, [&](double& value) { value *= gain * step.gradient_gain; });
    state.resize(before.size() * step.rule.state_per_weight);
    const bh_rule_step raw{
        sizeof raw,     before.size(),
        step.updates,   step.rate,
        weights.data(), gradient.data(),
        state.data(),   step.rule.elementwise ? 0 : static_cast<std::uint64_t>(shape.n)};
    if (step.rule.muon) {
      step.rule.muon->apply(raw, draw);
    } else {
      step.rule.apply(raw);
    }
    return weights;
  }

  std::string element(std::int64_t at, const Values& expected) const {
    return element_text(shape, sampled_index(shape.elements(), std::ssize(before), at), after[at],
                        expected[at]);
  }
};

UpdateChecker::UpdateChecker(const StepRunner& runner, Oracle& oracle)
    : runner_(runner), oracle_(oracle) {
  for (const Recipe::Group& group : runner.recipe().groups) {
    const std::size_t index = rules_.size();
    Rule& rule = rules_.emplace_back(Rule{known_rule(group.optimizer), known_rule_state, true,
                                          group.optimizer.name == "sgd" ? 1e-5 : 1e-4});
    if (!rule.apply) {
      rule.apply = std::bind_front(&Optimizers::apply_rule, &runner.optimizers(), index);
      rule.state_per_weight = runner.optimizers().state_per_weight(index);
      rule.elementwise = false;
    }
    if (MuonRule::covers(group.optimizer)) {
      rule.muon.emplace(group.optimizer, oracle);
      rule.state_per_weight = 1;
    }
  }
}

Values UpdateChecker::sample(const Array& array, const Rule& rule) {
  const std::int64_t elements = array.shape.elements();
  const std::int64_t stride = sample_stride(elements);
  if (!rule.elementwise || stride == 1) {
    return oracle_.download(array);
  }
  const Array picked = oracle_.make({elements / stride + last_elements}, BH_F64);
  const auto copy = [&](std::int64_t from, std::int64_t step, std::int64_t to, std::int64_t count) {
    void* first = offset_by(array.data.get(), from * bh_dtype_bytes(array.dtype));
    oracle_.copy({first, array.dtype, {count, 1, 1, 1}, {step, 1, 1, 1}},
                 dense_view({count}, BH_F64, offset_by(picked.data.get(), to * 8)));
  };
  copy(0, stride, 0, elements / stride);
  copy(elements - last_elements, 1, elements / stride, last_elements);
  return oracle_.download(picked);
}

double UpdateChecker::gradient_norm(const Trial& trial, const Arrays& results) const {
  return std::sqrt(sum_of(trial.graphs.network().variables, [&](const Variable& variable) {
    return variable.gradient >= 0 ? oracle_.sum_of_squares(results.at(variable.gradient)) : 0;
  }));
}

Finding UpdateChecker::check(const Trial& trial, const bh_step_state& before,
                             const Arrays& results) {
  const Recipe& recipe = runner_.recipe();
  const std::vector<Variable>& variables = trial.graphs.network().variables;
  const double norm = recipe.max_norm > 0 ? gradient_norm(trial, results) / before.loss_scale : 0;
  Finding worst;
  for (std::size_t group = 0; group < rules_.size(); ++group) {
    const GroupStep step{rules_[group], before.updates,
                         recipe.rate_of(recipe.groups[group], before),
                         recipe.clip_factor(norm) / before.loss_scale};
    for (const std::size_t i : recipe.groups[group].variables) {
      worst.consider(check_variable(i, trial, step, results.at(variables[i].gradient)));
    }
  }
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (variables[i].frozen) {
      worst.consider(check_frozen(i, trial));
    }
  }
  if (!worst.passed() && recipe.clip_factor(norm) < 1) {
    worst.detail += fmt::format(" The gradients have a norm of {:.4g}, to be clipped to {:g}.",
                                norm, recipe.max_norm);
  }
  return worst;
}

Finding UpdateChecker::check_variable(std::size_t index, const Trial& trial, const GroupStep& step,
                                      const Array& scaled_gradient) {
  const Variable& variable = runner_.network().variables[index];
  const Tensor& tensor = runner_.network().tensor(variable.tensor);
  const bh_dtype dtype = variable.has_master ? BH_F32 : tensor.dtype;
  const Array updated = oracle_.fetch(runner_.place(index, Storage::value));
  const Change change{step,
                      tensor.shape,
                      dtype,
                      sample(oracle_.convert(trial.probe.variables[index], dtype), step.rule),
                      sample(updated, step.rule),
                      sample(scaled_gradient, step.rule)};
  had_gradients_ |= largest_of(change.scaled_gradient) > 0;
  moved_ |= change.after != change.before;
  State& state = states_[index];
  const bool iterates =
      step.rule.muon && tensor.shape.n > 1 && tensor.shape.n < tensor.shape.elements();
  Finding worst = iterates ? compare_matrices(change, state) : compare_elements(change, state);
  if (dtype == BH_F16 && !step.rule.muon && largest_of(state.exact) > 0x1p15) {
    return {}; // Its momentum may rightly have overflowed.
  }
  worst.place = "the update of " + tensor.name;
  worst.measure = "is off, in roundings, by";
  if (const Node* node = trial.graphs.evaluator().source_of(variable.gradient); !worst.passed()) {
    worst.detail += ' ' + node_text(trial.graphs.network().graph, *node);
  }
  if (variable.has_master && worst.passed()) {
    worst.consider(check_copy(index, updated));
  }
  return worst;
}

Finding UpdateChecker::compare_elements(const Change& change, State& state) const {
  const Values& before = change.before;
  const Values expected = change.by_rule(state.exact);
  // Adam divides by a gradient's size, and so magnifies its rounding where decay cancels it. A
  // norm to clip by may have been summed in fp32.
  const Values perturbed =
      change.by_rule(state.perturbed, 1 + (runner_.recipe().max_norm > 0 ? 0x1p-18 : 0x1p-21));
  const auto [unit, least] = resolution(change.dtype);
  const double slack = std::max(8 * unit, change.step.rule.slack);
  const double typical = distance_between(before, expected) / std::sqrt(before.size());
  Finding worst;
  std::int64_t at = 0;
  for (std::int64_t i = 0; i < std::ssize(before); ++i) {
    const double allowed = 2 * (unit * std::abs(expected[i]) + least) +
                           slack * (std::abs(expected[i] - before[i]) + typical) +
                           std::abs(perturbed[i] - expected[i]);
    if (const double error = std::abs(change.after[i] - expected[i]) / allowed;
        !(error <= worst.error)) {
      worst.error = std::isnan(error) ? HUGE_VAL : error;
      at = i;
    }
  }
  worst.detail = change.element(at, expected);
  return worst;
}

/// Newton-Schulz spreads each rounding over the whole matrix, and magnifies it hundreds of times
/// where the gradient's rank is low. So norms are compared, and the noise is measured. That of a
/// small matrix varies from draw to draw.
Finding UpdateChecker::compare_matrices(const Change& change, State& state) {
  constexpr double noise_multiple = 3;
  const Values earlier = state.exact;
  const Values expected = change.by_rule(state.exact);
  double noise = 0;
  for (std::uint64_t draw = expected.size() < 4096 ? 8 : 1; draw > 0; --draw) {
    state.perturbed = earlier;
    noise = std::max(noise, distance_between(change.by_rule(state.perturbed, 1, draw), expected));
  }
  const auto [unit, least] = resolution(change.dtype);
  const double allowed = noise_multiple * noise +
                         2 * (unit * distance_between(expected, Values(expected.size())) +
                              least * std::sqrt(expected.size())) +
                         std::max(4 * change.step.rule.muon->rounding(), change.step.rule.slack) *
                             distance_between(expected, change.before);
  const double error = distance_between(change.after, expected) / allowed;
  const std::int64_t at =
      std::ranges::max(std::views::iota(std::int64_t{0}, std::ssize(expected)), {},
                       [&](std::int64_t i) { return std::abs(change.after[i] - expected[i]); });
  return {.error = std::isnan(error) ? HUGE_VAL : error, .detail = change.element(at, expected)};
}

Finding UpdateChecker::check_frozen(std::size_t index, const Trial& trial) {
  const Tensor& tensor = runner_.network().tensor(runner_.network().variables[index].tensor);
  const bh_comparison found =
      oracle_.compare(oracle_.fetch(runner_.place(index, Storage::value)),
                      oracle_.convert(trial.probe.variables[index], tensor.dtype));
  return {found.worst / (4 * resolution(tensor.dtype).first), 1, "the frozen " + tensor.name,
          "has changed, in roundings, by",
          element_text(tensor.shape, found.worst_index, found.worst_actual, found.worst_expected)};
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
