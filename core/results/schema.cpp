#include "results/schema.hpp"

#include "base/json.hpp"

namespace bh::host {
namespace {

bool holds(const Json& list, const std::function<bool(const Json&)>& test) {
  return list.is_array() ? std::any_of(list.begin(), list.end(), test) : test(list);
}

/// Each fault starts with its place below the value: "/cells/2: ...".
class Checker {
public:
  explicit Checker(const Json& root) : root_(root) {}

  std::string check(const Json& value, const Json& schema) const {
    if (schema.is_boolean()) {
      return schema == true ? "" : ": is not expected";
    }
    for (const auto& [keyword, rule] : schema.items()) {
      if (std::string fault = check_rule(value, schema, keyword, rule); !fault.empty()) {
        return fault;
      }
    }
    return "";
  }

private:
  std::string check_rule(const Json& value, const Json& schema, const std::string& keyword,
                         const Json& rule) const {
    const auto has_type = [&](const Json& type) {
      return type == "integer" ? value.is_number_integer() : type == value.type_name();
    };
    if (keyword == "$ref") {
      return check(value, root_.at(Json::json_pointer(rule.get<std::string>().substr(1))));
    }
    if (keyword == "if") {
      return check(value, rule).empty() ? check(value, schema.at("then")) : "";
    }
    if ((keyword == "type" && !holds(rule, has_type)) ||
        (keyword == "enum" && !holds(rule, [&](const Json& one) { return one == value; }))) {
      return ": should be " + to_line(rule);
    }
    if (keyword == "anyOf" &&
        !holds(rule, [&](const Json& one) { return check(value, one).empty(); })) {
      return ": has none of the forms that it may have";
    }
    if (value.is_number() &&
        ((keyword == "minimum" && value < rule) || (keyword == "maximum" && value > rule) ||
         (keyword == "exclusiveMinimum" && value <= rule))) {
      return ": is out of range";
    }
    return value.is_array()    ? check_list(value, keyword, rule)
           : value.is_object() ? check_map(value, schema, keyword, rule)
                               : "";
  }

  std::string check_list(const Json& list, const std::string& keyword, const Json& rule) const {
    for (std::size_t i = 0; keyword == "items" && i < list.size(); ++i) {
      if (const std::string fault = check(list[i], rule); !fault.empty()) {
        return '/' + std::to_string(i) + fault;
      }
    }
    return keyword == "minItems" && list.size() < rule ? ": is too short" : "";
  }

  std::string check_map(const Json& map, const Json& schema, const std::string& keyword,
                        const Json& rule) const {
    for (std::size_t i = 0; keyword == "required" && i < rule.size(); ++i) {
      if (!map.contains(rule[i].get_ref<const std::string&>())) {
        return ": lacks " + to_line(rule[i]);
      }
    }
    if (keyword != "properties" && keyword != "additionalProperties") {
      return "";
    }
    for (const auto& [key, item] : map.items()) {
      const bool listed = schema.contains("properties") && schema["properties"].contains(key);
      if (listed == (keyword == "properties")) {
        if (std::string fault = check(item, listed ? rule[key] : rule); !fault.empty()) {
          return fault.insert(0, '/' + key);
        }
      }
    }
    return "";
  }

  const Json& root_;
};

} // namespace

std::string schema_fault(const Json& value, const Json& schema) {
  const std::string fault = Checker(schema).check(value, schema);
  return fault.starts_with(':') ? "the top" + fault : fault;
}

} // namespace bh::host
