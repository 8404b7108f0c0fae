#include "verify/update_rules.hpp"

#include <cmath>

namespace bh::host {
namespace {

double option_or(const Options& options, const std::string& name, double fallback) {
  return options.all().contains(name) ? options.number(name) : fallback;
}

void sgd(const Options& options, const bh_rule_step& step) {
  const double momentum = option_or(options, "momentum", 0);
  const double dampening =
      momentum != 0 && step.updates > 0 ? option_or(options, "dampening", 0) : 0;
  const double decay = option_or(options, "weight_decay", 0);
  const bool nesterov = options.all().contains("nesterov") && options.flag("nesterov");
  for (std::uint64_t i = 0; i < step.count; ++i) {
    const double gradient = step.gradient[i] + decay * step.weight[i];
    const double velocity = step.state[i] = momentum * step.state[i] + (1 - dampening) * gradient;
    step.weight[i] -= step.learning_rate * (nesterov ? gradient + momentum * velocity : velocity);
  }
}

void adam(bool decoupled, const Options& options, const bh_rule_step& step) {
  const double beta1 = option_or(options, "beta1", 0.9);
  const double beta2 = option_or(options, "beta2", 0.999);
  const double eps = option_or(options, "eps", 1e-8);
  const double decay = option_or(options, "weight_decay", decoupled ? 0.01 : 0);
  const double bias1 = 1 - std::pow(beta1, step.updates + 1);
  const double bias2 = 1 - std::pow(beta2, step.updates + 1);
  double* means = step.state;
  double* squares = step.state + step.count;
  for (std::uint64_t i = 0; i < step.count; ++i) {
    const double shrinkage = decay * step.weight[i];
    const double gradient = step.gradient[i] + (decoupled ? 0 : shrinkage);
    means[i] = beta1 * means[i] + (1 - beta1) * gradient;
    squares[i] = beta2 * squares[i] + (1 - beta2) * gradient * gradient;
    const double direction = means[i] / bias1 / (std::sqrt(squares[i] / bias2) + eps);
    step.weight[i] -= step.learning_rate * (direction + (decoupled ? shrinkage : 0));
  }
}

} // namespace

std::function<void(const bh_rule_step&)> known_rule(const PluginSpec& optimizer) {
  const Options options(RawOptions(optimizer.options).get());
  if (optimizer.name == "sgd") {
    return std::bind_front(sgd, options);
  }
  if (optimizer.name == "adam" || optimizer.name == "adamw") {
    return std::bind_front(adam, optimizer.name == "adamw", options);
  }
  return {};
}

} // namespace bh::host
