#pragma once

#include "base/json_fwd.hpp"

#include <string>

namespace bh::host {

/// The first place where `value` does not fit the JSON schema, and how; or empty. It knows only
/// what results.schema.json uses: $ref within the document, type, enum, minimum, exclusiveMinimum,
/// maximum, minItems, items, required, properties, additionalProperties, anyOf, and if with then.
std::string schema_fault(const Json& value, const Json& schema);

} // namespace bh::host
