#pragma once

#include "loader/open_profiler.hpp"

namespace bh::host {

/// Demangled, and without its return type, namespaces and parameters.
std::string short_kernel_name(const std::string& name);

/// A kernel's short name; that of a copy or a fill in brackets.
std::string display_name(const Activity& activity);

} // namespace bh::host
