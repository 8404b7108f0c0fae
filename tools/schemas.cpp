// Writes the JSON schemas that follow from the code: that of results.json from its structs, and
// that of scenarios from the definition of each setting in scenario_keys.json.
#include "base/files.hpp"
#include "base/json.hpp"
#include "results/document.hpp"

#include <fstream>
#include <iostream>

namespace bh::host {
namespace {

using json_detail::is_a;

Json number_schema(const char* type, bool is_unsigned, json_detail::Rules rules) {
  Json schema{{"type", rules.nullable ? Json{type, "null"} : Json(type)}};
  if (rules.positive || is_unsigned || rules.non_negative || rules.fraction) {
    schema[rules.positive ? "exclusiveMinimum" : "minimum"] = 0;
  }
  if (rules.fraction) {
    schema["maximum"] = 1;
  }
  return schema;
}

template <class T> Json schema_of(json_detail::Rules rules = {}) {
  Json schema = Json::object();
  if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, std::string>) {
    schema["type"] = std::is_same_v<T, bool> ? "boolean" : "string";
  } else if constexpr (std::is_arithmetic_v<T>) {
    return number_schema(std::is_integral_v<T> ? "integer" : "number", std::is_unsigned_v<T>,
                         rules);
  } else if constexpr (NamedEnum<T>) {
    schema["enum"] = enum_names(T{});
  } else if constexpr (is_a<T, std::optional>) {
    return schema_of<typename T::value_type>(rules);
  } else if constexpr (is_a<T, std::map>) {
    return {{"type", "object"},
            {"additionalProperties", schema_of<typename T::mapped_type>(rules)}};
  } else if constexpr (std::ranges::range<T>) {
    return {{"type", "array"},
            {"items", schema_of<typename T::value_type>(rules)},
            {"minItems", rules.non_empty ? 1 : 0}};
  } else if constexpr (!std::is_same_v<T, Value>) {
    schema["type"] = rules.nullable ? Json{"object", "null"} : Json("object");
    T().visit_fields([&]<class U>(std::string_view name, json_detail::Field<U> field) {
      schema["properties"][std::string(name)] = schema_of<U>(field.rules);
      if (!is_a<U, std::optional> && !field.rules.omit_empty) {
        schema["required"].push_back(name);
      }
    });
  }
  return schema;
}

/// A setting may stand at the top, in a case, and as an axis.
Json scenario_schema(Json schema) {
  for (const std::string& name : setting_names()) {
    if (!schema["$defs"].contains(name)) {
      throw std::runtime_error("scenario_keys.json does not define the setting " + name);
    }
    const Json one{{"$ref", "#/$defs/" + name}};
    schema["properties"][name] = one;
    schema["$defs"]["settings"]["properties"][name] = one;
    schema["$defs"]["matrix"]["properties"][name]["anyOf"] = {{{"type", "array"}, {"items", one}},
                                                              one};
  }
  return schema;
}

void write_schema(const std::string& file, Json schema) {
  schema["$schema"] = "https://json-schema.org/draft/2020-12/schema";
  replace_file(file, to_text(schema, 1) + '\n');
}

} // namespace
} // namespace bh::host

int main(int /*argc*/, char** argv) try {
  using namespace bh::host;
  write_schema("scenario.schema.json", scenario_schema(Json::parse(std::ifstream(argv[1]))));
  Json results = schema_of<ResultsDocument>();
  results["description"] = "docs/results.md describes the fields. Later releases may add more.";
  results["properties"]["format"] = {{"const", ResultsDocument().format}};
  write_schema("results.schema.json", results);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
