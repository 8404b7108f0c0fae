#pragma once

#include "data/stored_array.hpp"

namespace bh::host {

/// Token ids end to end: as nanoGPT writes them, after llm.c's header, or as a flat .npy array.
/// `dtype` is that of a file that has no header; if it is empty, the first ids decide.
StoredArray read_token_file(const std::filesystem::path& file, const std::string& dtype);

} // namespace bh::host
