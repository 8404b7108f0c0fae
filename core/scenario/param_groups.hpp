// The setting param_groups, and whether a recipe fits a model.
#pragma once

#include "scenario/settings.hpp"

namespace bh::host {

std::vector<ParamGroup> read_param_groups(const Value& value);
/// What read_param_groups takes back. Empty if there are none.
Value param_groups_value(const std::vector<ParamGroup>& groups);

/// The group's own optimizer, or else `usual`, with the options that the group gives.
Choice optimizer_of(const ParamGroup& group, const Choice& usual);
/// The key in Cell::plugins of the optimizer of the group at `index`.
std::string optimizer_role(std::size_t index);

/// For each variable, 1 + the index of the first group that selects it, or else 0. Throws
/// InputError if that leaves a group with nothing.
std::vector<std::size_t> assign_groups(const Network& network,
                                       const std::vector<ParamGroup>& groups);

/// Throws InputError unless the recipe fits the network, which has its loss if the task has one.
void require_recipe_fits(Network network, const Settings& settings);
/// All that require_recipe_fits reads of the recipe.
std::string recipe_fit_key(const Settings& settings);

} // namespace bh::host
