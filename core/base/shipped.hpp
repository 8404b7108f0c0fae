// The plugins, models and scenarios that come with the program, found from its own path.
#pragma once

#include "base/value.hpp"

namespace bh::host {

std::filesystem::path program_path();
std::filesystem::path shipped_plugin_folder();

/// `kind` is "model" or "scenario".
Names shipped_names(const std::string& kind);

/// True if `name` has a slash, or ends in .yaml, .yml or .onnx.
bool looks_like_path(const std::string& name);

/// The file that `name` means: a path, or the name of a shipped model or scenario.
std::filesystem::path find_yaml(const std::string& kind, const Value& name);

/// A file below the installation's share/bench-host.
std::filesystem::path shipped_file(const std::string& name);
/// That file's content. Throws if it is missing.
std::string shipped_text(const std::string& name);

} // namespace bh::host
