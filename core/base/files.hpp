#pragma once

#include <filesystem>
#include <string>

namespace bh::host {

/// Empty if the file cannot be read.
std::string file_text(const std::filesystem::path& path);

/// Replaces the file atomically: a failure leaves the old text. Throws std::system_error.
void replace_file(const std::filesystem::path& path, std::string_view text);

void append_to_file(const std::filesystem::path& path, std::string_view text);

} // namespace bh::host
