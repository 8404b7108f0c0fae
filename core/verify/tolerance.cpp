#include "verify/tolerance.hpp"

#include "base/summary.hpp"

namespace bh::host {
namespace {

/// A gain may be off by this many times the root mean square of the draws' gains.
constexpr double gain_allowance = 4.5;
/// One element may be this many times as far off as the tensor as a whole.
constexpr double element_allowance = 8;
constexpr int most_draws = 12;
/// After `least_draws`, no further draw will explain an error of this many tolerances.
constexpr double certain_share = 8;
constexpr int least_draws = 4;
/// Beyond this relative error a result is no evidence of anything.
constexpr double most_error = 0.5;
constexpr double tiny = 1e-300;

double finite_or_infinite(double value) { return std::isnan(value) ? HUGE_VAL : value; }

double rms_error(const bh_comparison& sums, double count) {
  return finite_or_infinite(std::sqrt(sums.error_squares / count));
}

/// The error along the exact tensor, relative to that.
double gain_error(const bh_comparison& sums) {
  return finite_or_infinite(std::abs(sums.error_times_expected) /
                            std::max(sums.expected_squares, tiny));
}

/// bf16 instructions, and libraries that flush subnormal numbers, drop every term of a sum that is
/// below fp32's least normal number. A result may have 2^24 terms, with those of earlier layers.
double underflow_error(bh_dtype dtype) {
  return std::max(resolution(dtype).second / 2, 0x1p24 * resolution(BH_F32).second);
}

/// One result, with the errors that rounding explains.
struct Result {
  std::int32_t tensor;
  double count;
  bh_comparison sums;
  double least_tolerance;
  double summing_tolerance;
  double least_error; ///< Absolute.
  double spread;
  Rounding noise = {};
  double terms = 0;         ///< The root mean square that it would have if nothing cancelled.
  bool underflowed = false; ///< It is a gradient, and a draw rounded all of it to zero.

  double size() const { return std::max(std::sqrt(sums.expected_squares / count), tiny); }
  /// What its error is relative to.
  double scale() const { return std::max(std::min(size(), spread), terms / 4); }

  bool is_inconclusive() const {
    return count > 1 && !(rms_error(sums, count) <= most_error * scale());
  }

  /// Whether any finite value may be right. Errors that have outgrown a tensor were multiplied from
  /// layer to layer, and differ by orders of magnitude between draws. They may also grow from a
  /// residue that underflowed in the draws.
  bool is_swamped() const {
    return (underflowed || noise.most_error > noise_allowance * scale()) && least_tolerance > 0 &&
           std::isfinite(sums.error_squares);
  }

  /// The first of its three tests that fails, or else that of the overall error.
  Finding finding() const {
    const double allowed = std::max({least_tolerance * std::min(size(), spread), least_error,
                                     noise_allowance * noise.most_error});
    if (!std::isfinite(size()) || std::isinf(allowed)) {
      return {1, HUGE_VAL};
    }
    Finding worst{rms_error(sums, count) / scale(), allowed / scale()};
    // Noise is nearly orthogonal to a large tensor, but a few draws may all miss the rest.
    const double along = noise.most_error / size() * std::max(5 / std::sqrt(count), 0.125);
    const double drawn = std::sqrt(noise.gain_squares / std::max(noise.draws, 1));
    const Finding gain{gain_error(sums),
                       std::max({least_tolerance / 2, summing_tolerance, least_error / size(),
                                 gain_allowance * drawn, along}),
                       "", "has a gain that is off by"};
    const Finding element{
        sums.worst,
        std::max(element_allowance * allowed / size(), noise_allowance * noise.most_element_error),
        "", "has an element that is off by"};
    for (const Finding& other : {gain, element}) {
      worst = worst.passed() && !other.passed() && least_tolerance > 0 ? other : worst;
    }
    return worst;
  }
};

class ToleranceChecker {
public:
  ToleranceChecker(const Evaluator& evaluator, const Arrays& actual, const Computation& compute,
                   const ToleranceOptions& options)
      : evaluator_(evaluator), oracle_(evaluator.oracle()), compute_(compute), options_(options),
        exact_(compute({})) {
    for (const auto& [tensor, array] : actual) {
      const auto spread = options.spreads.find(tensor);
      Result& result = results_.emplace_back(
          Result{tensor, static_cast<double>(array.shape.elements()),
                 oracle_.compare(array, exact_.at(tensor)), evaluator.least_tolerance(tensor),
                 evaluator.summing_tolerance(tensor),
                 underflow_error(evaluator.graph().tensors[tensor].dtype),
                 spread != options.spreads.end() ? std::max(spread->second, tiny) : HUGE_VAL});
      if (options.noise != nullptr && options.noise->contains(tensor)) {
        result.noise = options.noise->at(tensor);
        result.noise.most_error *= std::min(1.0, result.size() / result.noise.size);
      }
      result.noise.size = result.size();
    }
  }

  ToleranceReport run() && {
    for (int draw = 0; options_.measures_noise && draw < most_draws; ++draw) {
      const double share = options_.comm->largest(first_failed_share());
      if (share <= 1 || (draw >= least_draws && share >= certain_share)) {
        break;
      }
      measure_noise(draw);
      if (draw == 1) {
        measure_terms([](const Result& result) { return !result.finding().passed(); });
      }
    }
    if (options_.measures_noise) {
      measure_terms(&Result::is_inconclusive);
    }
    return conclusion();
  }

private:
  bool is_excused(const Result& result) const {
    return options_.excuses_swamped && result.is_swamped();
  }

  /// That of the failure which would be reported, or 0. A later and worse one must not end the
  /// draws, or a right result could be blamed for want of them.
  double first_failed_share() const {
    const Result* first = nullptr;
    for (const Result& result : results_) {
      // Until its terms are known, a gradient that is truly zero looks swamped.
      if ((!has_terms_ || !is_excused(result)) && !result.finding().passed() &&
          (first == nullptr || order_of(result.tensor) < order_of(first->tensor))) {
        first = &result;
      }
    }
    return first != nullptr ? first->finding().share() : 0;
  }

  bool is_backward(const Result& result) const {
    const Node* node = evaluator_.source_of(result.tensor);
    return node != nullptr && node->phase == BH_BACKWARD;
  }

  void measure_noise(int draw) {
    const Arrays rounded = compute_({Arithmetic::Kind::rounded, draw});
    for (Result& result : results_) {
      if (!result.finding().passed()) {
        const bh_comparison found =
            oracle_.compare(rounded.at(result.tensor), exact_.at(result.tensor));
        Rounding& noise = result.noise;
        noise.most_error = std::max(noise.most_error, rms_error(found, result.count));
        noise.most_element_error = std::max(noise.most_element_error, found.worst);
        noise.gain_squares += std::pow(gain_error(found), 2);
        ++noise.draws;
        result.underflowed |= is_backward(result) && result.sums.expected_squares > 0 &&
                              oracle_.sum_of_squares(rounded.at(result.tensor)) == 0;
      }
    }
  }

  /// Some true gradients are zero, such as that of a bias in front of a batch norm.
  void measure_terms(const std::function<bool(const Result&)>& needs_them) {
    const auto wanted = [&](const Result& result) {
      return is_backward(result) && needs_them(result);
    };
    if (has_terms_ || !options_.comm->any(std::ranges::any_of(results_, wanted))) {
      return;
    }
    has_terms_ = true;
    const Arrays uncancelled = compute_({Arithmetic::Kind::terms});
    for (Result& result : results_) {
      const double terms =
          is_backward(result)
              ? std::sqrt(oracle_.sum_of_squares(uncancelled.at(result.tensor)) / result.count)
              : 0;
      if (std::isfinite(terms) && terms > 4 * result.size()) {
        result.terms = terms;
        result.least_error = std::max(result.least_error, result.summing_tolerance * terms);
      }
    }
  }

  /// Faults are reported in the order of computation, but a loss last: it locates nothing.
  std::pair<bool, std::int32_t> order_of(std::int32_t tensor) const {
    return {evaluator_.graph().tensors[tensor].kind == BH_PLAIN, evaluator_.producer_of(tensor)};
  }

  std::string detail_of(const Result& result) const {
    const Graph& graph = evaluator_.graph();
    const Node* node = evaluator_.source_of(result.tensor);
    return element_text(graph.tensors[result.tensor].shape, result.sums.worst_index,
                        result.sums.worst_actual, result.sums.worst_expected) +
           (node != nullptr ? ' ' + node_text(graph, *node) : "");
  }

  double overall_error() const {
    const bool any_backward =
        std::ranges::any_of(results_, std::bind_front(&ToleranceChecker::is_backward, this));
    std::vector<double> errors;
    for (const Result& result : results_) {
      // A bias's gradient is often zero.
      const Tensor& tensor = evaluator_.graph().tensors[result.tensor];
      if (any_backward ? is_backward(result) && tensor.kind != BH_CHANNELS
                       : tensor.role != BH_STATE) {
        errors.push_back(finite_or_infinite(rms_error(result.sums, result.count) /
                                            std::min(result.size(), result.spread)));
      }
    }
    return errors.empty() ? NAN : percentile(errors, 50);
  }

  ToleranceReport conclusion() {
    ToleranceReport made{.error = overall_error()};
    for (const Result& result : results_) {
      Finding& finding = made.findings[result.tensor] = result.finding();
      const bool real = result.least_tolerance > 0;
      if (!finding.passed() && is_excused(result)) {
        finding = {1, HUGE_VAL};
        made.inconclusive.insert(result.tensor);
      } else if (!finding.passed()) {
        finding.detail = detail_of(result);
        made.certain |= std::isinf(finding.error) ||
                        (finding.share() >= certain_share && real && !is_backward(result));
        const bool earlier = made.fault < 0 || order_of(result.tensor) < order_of(made.fault);
        made.fault = earlier ? result.tensor : made.fault;
      } else if (real && result.is_inconclusive()) {
        made.inconclusive.insert(result.tensor);
      }
      if (options_.noise != nullptr && std::isfinite(result.noise.most_error + result.size())) {
        (*options_.noise)[result.tensor] = result.noise;
      }
    }
    made.exact = std::move(exact_);
    return made;
  }

  const Evaluator& evaluator_;
  Oracle& oracle_;
  const Computation& compute_;
  const ToleranceOptions& options_;
  Arrays exact_;
  std::vector<Result> results_;
  bool has_terms_ = false;
};

} // namespace

ToleranceReport check_tolerances(const Evaluator& evaluator, const Arrays& actual,
                                 const Computation& compute, const ToleranceOptions& options) {
  return ToleranceChecker(evaluator, actual, compute, options).run();
}

} // namespace bh::host
