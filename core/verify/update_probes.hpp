// The steps of a schedule at which its updates are checked. A position counts steps from 0.
#pragma once

#include "step/recipe.hpp"

#include <set>

namespace bh::host {

/// One in each group's warm-up, one in its decay, and one after it. Never empty.
std::set<std::uint64_t> telling_positions(const Recipe& recipe);

/// Counts so many steps as skipped that the next is at `position`, by default one at which every
/// group still learns. An optimizer does not read that count. A plain recipe needs no change.
void move_in_schedule(const Recipe& recipe, std::optional<std::uint64_t> position,
                      bh_step_state& state);

} // namespace bh::host
