// Resolving what a backend of a user's kernels needs: its file, its device and its `rest`.
#pragma once

#include "scenario/resolve.hpp"

namespace bh::host {

/// The fastest shipped backend for "cpu" or "cuda" whose libraries are here.
std::string fastest_backend(const Catalog& catalog, const std::string& device);

/// Makes each of the choice's file options an absolute path, and gives the cell their checksum.
void resolve_files(Cell& cell, Choice& choice, const PluginEntry& plugin);

/// For a backend with partial/1: replaces "auto" in its options `device` and `rest`, and sets the
/// cell's device and preload. Returns why it cannot run, or nothing.
std::string resolve_partial(Cell& cell, const PluginEntry& plugin, Catalog& catalog, bool gpu);

} // namespace bh::host
