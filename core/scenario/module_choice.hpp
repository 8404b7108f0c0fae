// A scenario's model, where that is a PyTorch module.
#pragma once

#include "loader/catalog.hpp"
#include "scenario/settings.hpp"

namespace bh::host {

bool is_module(const Choice& model);

/// locate_model for such a model: sets its `path`, `importer` and `exports`.
void locate_module(Choice& model, const Catalog& catalog);

} // namespace bh::host
