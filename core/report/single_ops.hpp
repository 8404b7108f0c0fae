// What reports say of the cells that time one op alone. All are empty without such cells.
#pragma once

#include "report/overview.hpp"
#include "report/table.hpp"

namespace bh::host {

/// Each pass's time, rates, share of its floor and speed-up; then the sums over a model's shapes.
Table op_pass_table(const Overview& overview);

/// For each op that a backend takes from its `rest`: the gain alone, and in the model's whole step.
Table op_gain_table(const Overview& overview);
/// The same as sentences, with the fusions that the step loses.
Row op_gains_of(const Overview& overview);

} // namespace bh::host
