// Trained weights in the results' folder. A worker writes each file under a pending name. It gets
// its own once the cell has ended well, so that a wrong or failed cell leaves none.
#pragma once

#include "results/document.hpp"

namespace bh::host {

/// What the names of the files start with, for the cell with this index in the run's plan.
std::filesystem::path weights_stem(const std::filesystem::path& folder, std::size_t index);
/// Throws std::system_error if that fails.
void write_pending_weights(const std::filesystem::path& stem, std::int64_t seed,
                           std::string_view content);

/// Renames the cell's files and records them, or else removes them.
void settle_weights(const std::filesystem::path& folder, std::size_t index, CellResult& cell);

/// Throws InputError if a cell starts from a file that results in `folder` would replace.
void require_weights_outside(const std::filesystem::path& folder, const ResultsDocument& plan);

/// The files that are named as a cell's weights are, relative to `folder`.
Names weights_names(const std::filesystem::path& folder);

} // namespace bh::host
