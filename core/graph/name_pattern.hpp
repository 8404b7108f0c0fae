// Patterns for the dotted names of variables. One matches whole parts anywhere in a name, or at
// its start after a "^". A part that ends in {x} matches a number there, and calls it x.
#pragma once

#include "base/expression.hpp"

namespace bh::host {

bool matches_pattern(const std::string& name, const std::string& pattern);

/// Replaces the first match of the rule's key by its text, in which braces hold expressions over
/// `scope` and the matched numbers.
std::string apply_renaming(const std::string& name, const Value& rule, Scope scope);

} // namespace bh::host
