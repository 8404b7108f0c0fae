#include "ops/initialisers.hpp"

#include "ops/op_def.hpp"

namespace bh::host {

Names initialiser_keys() {
  Names keys;
  for (const OpDef& def : op_defs()) {
    if (std::ranges::count(def.arguments, "bias_init", &Argument::name) > 0) {
      keys.insert(keys.end(), {def.name, def.name + "_bias"});
    }
  }
  return keys;
}

const Names& initialiser_names() {
  static const Names names{"uniform",         "uniform_fan_out", "xavier_uniform", "kaiming_fan_in",
                           "kaiming_fan_out", "dirac",           "unit_std",       "whitening"};
  return names;
}

Initialiser read_initialiser(const Value* rule, const Shape& filter) {
  using enum Initialiser::Kind;
  const auto fan_in = static_cast<double>(filter.c * filter.h * filter.w);
  const auto fan_out = static_cast<double>(filter.n * filter.h * filter.w);
  if (rule != nullptr && std::isalpha(static_cast<unsigned char>(rule->as_text()[0])) == 0) {
    return {normal, rule->as_real(0, 1e6)};
  }
  const std::string name = rule != nullptr ? rule->as_choice(initialiser_names()) : "uniform";
  const double fan = name.ends_with("fan_out") ? fan_out : fan_in;
  static const std::map<std::string, Initialiser::Kind> over_uniform{
      {"dirac", dirac}, {"unit_std", unit_std}, {"whitening", whitening}};
  if (over_uniform.contains(name)) {
    return {over_uniform.at(name), 1 / std::sqrt(fan)};
  }
  return name == "xavier_uniform"      ? Initialiser{uniform, std::sqrt(6 / (fan_in + fan_out))}
         : name.starts_with("uniform") ? Initialiser{uniform, 1 / std::sqrt(fan)}
                                       : Initialiser{normal, std::sqrt(2 / fan)};
}

} // namespace bh::host
