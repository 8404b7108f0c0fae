// YAML as Values. Merge keys and aliases are resolved. Duplicate keys, tabs, a second document and
// input past the limits in docs/scenarios.md are refused.
#pragma once

#include "base/value.hpp"

namespace bh::host {

Value read_yaml_file(const std::filesystem::path& path);

/// `source` names the file, for messages and for relative paths.
Value parse_yaml(const std::string& text, const std::string& source);

/// The same without line numbers in messages, as for a command-line argument.
Value parse_yaml_argument(const std::string& text, const std::string& source);

} // namespace bh::host
