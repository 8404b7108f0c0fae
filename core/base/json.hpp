// The whole JSON library, which is slow to compile. Structs need only json_fields.hpp.
#pragma once

#include "base/json_fwd.hpp"

#include <nlohmann/json.hpp>

namespace bh::host {

/// Bytes that are not UTF-8, as a plugin's message may hold, are replaced.
inline std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// For the YAML reader, which takes any bytes: those that are not UTF-8 stay as they are.
std::string to_line(Json json);

} // namespace bh::host
