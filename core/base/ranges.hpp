// Common loops that C++20's ranges have no single call for. Each takes the items in order, and
// applies a function or a pointer to a member to them.
#pragma once

#include <algorithm>
#include <functional>
#include <ranges>
#include <string>
#include <vector>

namespace bh::host {

template <class Range, class Function>
using Projected = std::decay_t<std::indirect_result_t<Function&, std::ranges::iterator_t<Range>>>;

template <class Range, class Function> auto to_vector(Range&& range, const Function& function) {
  std::vector<Projected<Range, Function>> results;
  results.reserve(std::ranges::size(range));
  for (auto&& item : range) {
    results.push_back(std::invoke(function, item));
  }
  return results;
}

/// Unlike std::transform_reduce, it never reorders the terms.
template <class Range, class Function> auto sum_of(Range&& range, const Function& function) {
  Projected<Range, Function> sum{};
  for (auto&& item : range) {
    sum += std::invoke(function, item);
  }
  return sum;
}

std::string concatenated(auto&& range, const auto& function) { return sum_of(range, function); }

/// The first item whose `member` equals `key`, or null.
auto* find_by(auto& range, const auto& key, auto member) {
  const auto found = std::ranges::find(range, key, member);
  return found != range.end() ? &*found : nullptr;
}

} // namespace bh::host
