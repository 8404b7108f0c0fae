#include "verify/update_muon.hpp"

#include <bench_host/random.hpp>

#include <numeric>

namespace bh::host {
namespace {

double frobenius_norm(const double* values, std::uint64_t count) {
  return std::sqrt(std::inner_product(values, values + count, values, 0.0));
}

/// A matrix has its rows along the width, and its columns as the channels.
Array oracle_product(Oracle& oracle, const Array& a, const Array& b, bool transpose_a = false,
                     bool transpose_b = false) {
  Node node{"muon", "matmul", {}, {}};
  node.attributes = {{"transpose_a", {transpose_a ? 1.0 : 0.0}},
                     {"transpose_b", {transpose_b ? 1.0 : 0.0}}};
  const Shape shape{1, transpose_b ? b.shape.w : b.shape.c, 1, transpose_a ? a.shape.c : a.shape.w};
  return oracle.run(std::move(node), {a, b}, {shape}).at(0);
}

} // namespace

bool MuonRule::covers(const PluginSpec& optimizer) {
  const auto declares = [&](const char* name) { return optimizer.options.contains(name); };
  return optimizer.name == "muon" &&
         std::ranges::all_of(std::array{"momentum", "nesterov", "weight_decay", "ns_steps",
                                        "ns_precision", "rescale"},
                             declares);
}

MuonRule::MuonRule(const PluginSpec& optimizer, Oracle& oracle)
    : options_(RawOptions(optimizer.options).get()), oracle_(&oracle) {}

// In fp32 it is the long sums that count, and not the rounding of their results.
double MuonRule::rounding() const {
  return options_.text("ns_precision") == "bf16" ? 0x1p-8 : 0x1p-18;
}

Array MuonRule::iterate(Array x, std::uint64_t draw) const {
  const double noise = draw > 0 ? rounding() : 0;
  std::uint64_t results = 0;
  const auto rounded = [&](const Array& exact, double gain = 1) {
    return oracle_->convert(exact, BH_F64, {gain, gain * noise, random_bits(draw, ++results)});
  };
  const bool tall = x.shape.w > x.shape.c;
  x = rounded(x);
  for (int i = 0; i < static_cast<int>(options_.number("ns_steps")); ++i) {
    const Array gram = rounded(oracle_product(*oracle_, x, x, tall, !tall));
    Array polynomial = rounded(oracle_product(*oracle_, gram, gram), 2.0315);
    oracle_->add(polynomial, rounded(gram, -4.7750));
    polynomial = rounded(polynomial);
    const Array next = rounded(tall ? oracle_product(*oracle_, x, polynomial)
                                    : oracle_product(*oracle_, polynomial, x));
    oracle_->add(next, rounded(x, 3.4445));
    x = rounded(next);
  }
  return x;
}

void MuonRule::apply(const bh_rule_step& step, std::uint64_t draw) const {
  const double momentum = options_.number("momentum");
  const bool nesterov = options_.flag("nesterov");
  Values direction(step.count);
  for (std::uint64_t i = 0; i < step.count; ++i) {
    const double velocity = step.state[i] = momentum * step.state[i] + step.gradient[i];
    direction[i] = nesterov ? step.gradient[i] + momentum * velocity : velocity;
  }
  double rate = step.learning_rate;
  double weight_gain = 1 - rate * options_.number("weight_decay");
  if (step.rows > 1 && step.rows < step.count && rate != 0) {
    const Shape shape{1, static_cast<std::int64_t>(step.count / step.rows), 1,
                      static_cast<std::int64_t>(step.rows)};
    const double normaliser = 1 / (frobenius_norm(direction.data(), step.count) + 1e-7);
    direction = oracle_->download(
        iterate(oracle_->convert(oracle_->upload(shape, direction), BH_F64, {normaliser}), draw));
    const auto rows = static_cast<double>(shape.w);
    rate *= std::sqrt(rows / static_cast<double>(std::min(shape.w, shape.c)));
    if (const double norm = frobenius_norm(step.weight, step.count);
        options_.flag("rescale") && norm > 0) {
      weight_gain *= std::sqrt(rows) / norm * (draw > 0 ? 1 + 0x1p-21 : 1);
    }
  }
  for (std::uint64_t i = 0; i < step.count; ++i) {
    step.weight[i] = weight_gain * step.weight[i] - rate * direction[i];
  }
}

} // namespace bh::host
