#pragma once

#include <nlohmann/json_fwd.hpp>

namespace bh::host {

/// Keeps its keys in the order in which they were set.
using Json = nlohmann::ordered_json;

} // namespace bh::host
