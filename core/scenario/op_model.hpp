// The setting `op` where there is no model: one layer, with its arguments and its inputs' shapes.
#pragma once

#include "graph/model.hpp"
#include "scenario/settings.hpp"

namespace bh::host {

/// The keys that `op` takes beside its name and label. Throws InputError if it names no op.
Names op_options(const Choice& op);

/// A model of that one layer, which has the op's name. Throws InputError.
Model op_model(const Settings& settings);

} // namespace bh::host
