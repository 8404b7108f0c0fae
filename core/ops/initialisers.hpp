// How parameters start: a model file's `init`, and a layer's own.
#pragma once

#include "base/value.hpp"
#include "ops/variable.hpp"

namespace bh::host {

/// The keys of the `init` section.
Names initialiser_keys();
const Names& initialiser_names();

/// `rule` is one of those names or a deviation. Without one, this is PyTorch's default.
Initialiser read_initialiser(const Value* rule, const Shape& filter);

} // namespace bh::host
