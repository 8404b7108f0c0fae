#pragma once

#include "base/value.hpp"

namespace bh::host {

/// Reads a model file, laid over the one that it `extends`, if any.
Value read_model_file(const std::filesystem::path& path);

} // namespace bh::host
