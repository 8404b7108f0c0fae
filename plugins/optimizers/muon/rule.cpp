#include "optimizers/muon/method.hpp"

#include <numeric>

namespace bh::muon {
namespace {

using Rows = std::vector<std::vector<double>>;

Rows transposed(const Rows& x) {
  Rows result(x[0].size(), std::vector<double>(x.size()));
  for (std::size_t i = 0; i < x.size(); ++i) {
    for (std::size_t j = 0; j < x[0].size(); ++j) {
      result[j][i] = x[i][j];
    }
  }
  return result;
}

/// keep * sum + gain * left * right.
Rows add_product(double keep, Rows sum, double gain, const Rows& left, const Rows& right) {
  const Rows columns = transposed(right);
  for (std::size_t i = 0; i < sum.size(); ++i) {
    for (std::size_t j = 0; j < columns.size(); ++j) {
      const double dot =
          std::inner_product(left[i].begin(), left[i].end(), columns[j].begin(), 0.0);
      sum[i][j] = keep * sum[i][j] + gain * dot;
    }
  }
  return sum;
}

Rows iterate(Rows x, int iterations) {
  for (int i = 0; i < iterations; ++i) {
    const Rows a =
        add_product(0, Rows(x.size(), std::vector<double>(x.size())), 1, x, transposed(x));
    x = add_product(3.4445, x, 1, add_product(-4.7750, a, 2.0315, a, a), x);
  }
  return x;
}

double norm_of(const double* values, std::uint64_t count) {
  return std::sqrt(std::inner_product(values, values + count, values, 0.0));
}

} // namespace

void apply_rule(const Method& method, const bh_rule_step& step) {
  std::vector<double> update(step.count);
  for (std::uint64_t i = 0; i < step.count; ++i) {
    step.state[i] = method.momentum * step.state[i] + step.gradient[i];
    update[i] =
        method.nesterov ? step.gradient[i] + method.momentum * step.state[i] : step.state[i];
  }
  double kept = 1 - step.learning_rate * method.weight_decay;
  if (step.rows > 1 && step.rows < step.count) {
    const std::uint64_t columns = step.count / step.rows;
    const double norm = norm_of(update.data(), step.count) + 1e-7;
    Rows x(step.rows, std::vector<double>(columns));
    for (std::uint64_t i = 0; i < step.count; ++i) {
      x[i / columns][i % columns] = update[i] / norm;
    }
    x = step.rows > columns ? transposed(iterate(transposed(x), method.iterations))
                            : iterate(x, method.iterations);
    const auto rows = static_cast<double>(step.rows);
    const double aspect = std::sqrt(std::max(rows / static_cast<double>(columns), 1.0));
    for (std::uint64_t i = 0; i < step.count; ++i) {
      update[i] = aspect * x[i / columns][i % columns];
    }
    if (const double size = norm_of(step.weight, step.count);
        method.rescale && step.learning_rate > 0 && size > 0) {
      kept *= std::sqrt(rows) / size;
    }
  }
  for (std::uint64_t i = 0; i < step.count; ++i) {
    step.weight[i] = kept * step.weight[i] - step.learning_rate * update[i];
  }
}

} // namespace bh::muon
