// Choosing a model's parameters by name and kind, to freeze them or to group them.
#pragma once

#include "base/value.hpp"

namespace bh::host {

struct Network;

/// The parameters that fit one of `patterns`, are of one of `kinds` and fit none of `exceptions`.
/// An empty list rules nothing out.
struct Selection {
  std::vector<Value> patterns = {};
  Names kinds = {};
  std::vector<Value> exceptions = {};
  Location location = {};

  bool is_given() const { return !patterns.empty() || !kinds.empty() || !exceptions.empty(); }
};

inline const Names selection_keys{"match", "kind", "except"};

/// A pattern, a list of them, or a map with some of `selection_keys`.
Selection read_selection(const Value& value);
/// What read_selection takes back. Empty unless it is given.
Value selection_value(const Selection& selection);

/// Indices in Network::variables, frozen parameters included. Throws InputError if a pattern, or
/// the whole selection, matches nothing.
std::vector<std::size_t> select_parameters(const Network& network, const Selection& selection);

/// Leaves the network as it is unless the selection is given.
void freeze_parameters(Network& network, const Selection& selection);

} // namespace bh::host
