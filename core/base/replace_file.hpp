#pragma once

#include <filesystem>
#include <string_view>

namespace bh::host {

/// Replaces the file atomically: a failure leaves the old text. Throws std::system_error.
void replace_file(const std::filesystem::path& path, std::string_view text);

void append_to_file(const std::filesystem::path& path, std::string_view text);

} // namespace bh::host
