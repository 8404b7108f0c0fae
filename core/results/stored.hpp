// Reading, writing and joining results files.
#pragma once

#include "results/document.hpp"

#include <filesystem>
#include <vector>

namespace bh::host {

/// `path` itself, or the results.json in that folder.
std::filesystem::path results_file(const std::filesystem::path& path);

std::string results_text(const ResultsDocument& results);

/// Rewriting a large results.json after every cell would take longer and longer. Between rewrites,
/// finished cells are appended to a journal beside that `file`, one line each.
void append_to_journal(const std::filesystem::path& file, const CellResult& cell);
void remove_journal(const std::filesystem::path& file);

/// Includes the journal's cells. Throws InputError unless every report can read the file.
ResultsDocument read_results(const std::filesystem::path& file);

/// One document with the cells of all. Each cell names its entry of `runs`, and a run that is
/// given twice counts once.
ResultsDocument join_results(const std::vector<ResultsDocument>& documents);

} // namespace bh::host
