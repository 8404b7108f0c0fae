// The Reduce ops and the global pools.
#include "importers/onnx/ops/rules.hpp"
#include "importers/onnx/tensors/arithmetic.hpp"

#include <algorithm>
#include <cmath>

namespace bh::importer {
namespace {

struct Reduced {
  explicit Reduced(Call& call) : result(call.dims()) {
    const std::size_t rank = result.size();
    if (call.node.op.starts_with("Global")) {
      dims = dim_range(2, rank);
    } else {
      dims = places_of(call.list_or_input("axes", 1), rank);
      dims = call.whole("noop_with_empty_axes", 0) == 0 && dims.empty() ? dim_range(0, rank) : dims;
    }
    std::ranges::sort(dims);
    for (const std::size_t dim : dims) {
      result[dim] = 1;
    }
    if (call.whole("keepdims", 1) == 0) {
      result = picked(result, without(dim_range(0, rank), dims));
    }
  }

  Dims dims;
  Sizes result;
};

using Reducer = Activation (*)(const Activation&, const Dims&);
/// Takes the result so far and one more element.
using Accumulator = double (*)(double, double);

Handler converting(Reducer reducer) {
  return [=](Call& call) {
    const Reduced shape(call);
    return reshaped(reducer(call.activation(), shape.dims), shape.result);
  };
}

Handler accumulating(double start, Accumulator accumulate) {
  return [=](Call& call) {
    const Reduced shape(call);
    const Constant& x = call.constant(0);
    const Dims kept = without(dim_range(0, x.sizes.size()), shape.dims);
    const std::vector<double> all = transposed(x, followed_by(shape.dims, kept)).values();
    require(!all.empty(), "with an empty tensor");
    std::vector<double> results(count_of(shape.result), start);
    for (std::size_t i = 0; i < all.size(); ++i) {
      results[i % results.size()] = accumulate(results[i % results.size()], all[i]);
    }
    return Constant(shape.result, results, x.type);
  };
}

Activation sum_of(const Activation& x, const Dims& dims) {
  return reduced(x, dims, Reduction::sum);
}
Activation mean_of(const Activation& x, const Dims& dims) {
  return reduced(x, dims, Reduction::mean);
}
Activation max_of(const Activation& x, const Dims& dims) {
  return reduced(x, dims, Reduction::max);
}
Activation min_of(const Activation& x, const Dims& dims) {
  return affine(max_of(affine(x, -1, 0), dims), -1, 0);
}
Activation sum_of_squares(const Activation& x, const Dims& dims) {
  return sum_of(power(x, 2), dims);
}
Activation l1_norm(const Activation& x, const Dims& dims) {
  return sum_of(x.then("leaky_relu", {{"negative_slope", -1.0}}), dims);
}
Activation l2_norm(const Activation& x, const Dims& dims) {
  return power(sum_of_squares(x, dims), 0.5);
}
Activation log_sum(const Activation& x, const Dims& dims) { return sum_of(x, dims).then("log"); }
Activation log_sum_exp(const Activation& x, const Dims& dims) {
  const Activation most = max_of(x, dims);
  return combined("add", log_sum(combined("subtract", x, most).then("exp"), dims), most);
}

/// A vector of zeros stays as it is.
Value lp_normalisation(Call& call) {
  const Activation x = call.activation();
  const Dims dims{place_of(call.whole("axis", -1), x.rank())};
  const std::int64_t p = call.whole("p", 2);
  require(p == 1 || p == 2, "with a p other than 1 and 2");
  const Activation total = p == 1 ? l1_norm(x, dims) : sum_of_squares(x, dims);
  return combined("divide", x, power(total.then("clip", {{"min", 1e-30}}), p == 1 ? 1 : 0.5));
}

} // namespace

Rules reduction_rules() {
  return {
      {"ReduceSum",
       {.convert = converting(sum_of),
        .fold = accumulating(0, [](double a, double b) { return a + b; }),
        .takes_integers = true}},
      {"ReduceMean", {converting(mean_of)}},
      {"ReduceMax",
       {converting(max_of),
        accumulating(-HUGE_VAL, [](double a, double b) { return std::max(a, b); })}},
      {"ReduceMin",
       {converting(min_of),
        accumulating(HUGE_VAL, [](double a, double b) { return std::min(a, b); })}},
      {"ReduceProd", {.fold = accumulating(1, [](double a, double b) { return a * b; })}},
      {"ReduceSumSquare", {converting(sum_of_squares)}},
      {"ReduceL1", {converting(l1_norm)}},
      {"ReduceL2",
       {converting(l2_norm), accumulating(0, [](double a, double b) { return std::hypot(a, b); })}},
      {"ReduceLogSum", {converting(log_sum)}},
      {"ReduceLogSumExp", {converting(log_sum_exp)}},
      {"GlobalAveragePool", {converting(mean_of)}},
      {"GlobalMaxPool", {converting(max_of)}},
      {"LpNormalization", {lp_normalisation}}};
}

} // namespace bh::importer
