#pragma once

#include "base/value.hpp"

namespace bh::host {

/// Reads a model file, laid over the one that it `extends`, if any.
Value read_model_file(const std::filesystem::path& path);

/// An empty value if `map` has no such entry.
const Value& section(const Value& map, const char* key);
/// Throws InputError if it has none.
const Value& required(const Value& map, const char* key);
/// `keys`, and then those of `map`.
Names keys_of(const Value& map, Names keys = {});

} // namespace bh::host
