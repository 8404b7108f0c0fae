#pragma once

#include <filesystem>
#include <string_view>

namespace bh::host {

/// Readers see the old text or the new, and a failure leaves the old. Throws std::system_error.
void replace_file(const std::filesystem::path& path, std::string_view text);

void append_to_file(const std::filesystem::path& path, std::string_view text);

} // namespace bh::host
