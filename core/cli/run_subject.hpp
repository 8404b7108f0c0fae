// What `run` is given: a scenario, or a model in place of one.
#pragma once

#include "loader/catalog.hpp"

#include <optional>

namespace bh::host {

/// Throws InputError for a bare word that names nothing, which may be a slip for one of `others`.
void require_subject(const std::string& word, const Names& others = {});

/// The scenario that `word` names, or nothing if it names a model.
std::optional<Value> scenario_named(const std::string& word, const Catalog& catalog);

} // namespace bh::host
