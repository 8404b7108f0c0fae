// The whole-number expressions of model files; docs/models.md has the grammar.
#pragma once

#include "base/value.hpp"

#include <map>

namespace bh::host {

/// Names and their values. A plain number is a list of one.
using Scope = std::map<std::string, std::vector<std::int64_t>>;

std::int64_t evaluate(const Value& expression, const Scope& scope);

/// A YAML list of expressions, or one alone.
std::vector<std::int64_t> evaluate_list(const Value& expressions, const Scope& scope);

} // namespace bh::host
