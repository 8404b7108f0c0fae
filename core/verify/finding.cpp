#include "verify/finding.hpp"

#include "base/ranges.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {

void Finding::consider(const Finding& other) {
  if (place.empty() || other.share() > share()) {
    *this = other;
  }
}

std::string Finding::text() const {
  const std::string verdict = std::isinf(error) ? place + " is not finite"
                                                : fmt::format("{} {} {:.2g}; {:.2g} is allowed",
                                                              place, measure, error, tolerance);
  return detail.empty() ? verdict : verdict + ". " + detail;
}

void Finding::require() const {
  if (!passed()) {
    throw VerificationError(text());
  }
}

std::string element_text(const Shape& shape, std::int64_t index, double actual, double expected) {
  const std::int64_t pixel = index / shape.c;
  return fmt::format(
      "The worst element, [{}, {}, {}, {}] of {}, is {:.7g} where {:.7g} is expected.",
      pixel / (shape.h * shape.w), index % shape.c, pixel / shape.w % shape.h, pixel % shape.w,
      to_string(shape), actual, expected);
}

std::string node_text(const Graph& graph, const Node& node) {
  const auto described = [&](std::int32_t index) {
    return to_string(graph.tensors[index].shape) + ' ' + dtype_name(graph.tensors[index].dtype);
  };
  std::string text = fmt::format("{}: {} of {} to {}", node.layer, node.op,
                                 fmt::join(to_vector(node.inputs, described), ", "),
                                 fmt::join(to_vector(node.outputs, described), ", "));
  for (const auto& [name, values] : node.attributes) {
    text += fmt::format(", {} {:g}", name, fmt::join(values, "x"));
  }
  return text;
}

} // namespace bh::host
