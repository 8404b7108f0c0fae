// What a check found, and how messages describe it.
#pragma once

#include <bench_host/graph.hpp>

namespace bh::host {

/// A cell failed a check.
struct VerificationError : std::runtime_error {
  using runtime_error::runtime_error;
};

/// One comparison, or the worst so far by its share of its tolerance.
struct Finding {
  static constexpr std::string_view off_by = "is off by";

  double error = 0; ///< Infinite for what is not finite.
  double tolerance = 1;
  std::string place = {};
  std::string_view measure = off_by; ///< What the error is of, in the words that precede it.
  std::string detail = {};           ///< Whole sentences.

  bool passed() const { return error <= tolerance; }
  double share() const { return error == 0 || std::isinf(tolerance) ? 0 : error / tolerance; }
  void consider(const Finding& other);
  std::string text() const;
  /// Throws VerificationError unless it passed.
  void require() const;
};

/// All that a cell's checks found.
struct Findings {
  Finding group; ///< Tensors inside a plan.
  Finding loss;
  Finding output;
  Finding gradient;
  Finding statistics;
  Finding update; ///< Its error is a multiple of what rounding explains.
  /// Of a whole step: the median relative error of the filters' gradients, or else the output's.
  double error = NAN;
  std::size_t groups_checked = 0;
  bool inspected = false;        ///< The groups were those of the timed plan.
  std::string inconclusive = {}; ///< Why right cannot be told from wrong, if so.
};

/// `index` counts with channels innermost.
std::string element_text(const Shape& shape, std::int64_t index, double actual, double expected);
/// Its layer, op, shapes, types and attributes.
std::string node_text(const Graph& graph, const Node& node);

} // namespace bh::host
