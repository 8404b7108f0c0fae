// What a reader should know about a cell that ran.
#pragma once

#include "results/document.hpp"

namespace bh::host {

void warn(CellResult& cell, const char* kind, const std::string& text);

/// Adds the warnings that follow from the cell's own figures. `enqueues` says that the device runs
/// asynchronously.
void warn_of_figures(CellResult& cell, bool enqueues);

/// The relative spread of its rounds.
double scatter_of(const CellResult& cell);

bool has_warning(const CellResult& cell, const char* kind);

} // namespace bh::host
