// Structs to and from JSON. A struct lists its fields once, and each one's name is its key:
//
//   struct Run {
//     std::string name;
//     std::optional<double> loss;
//     std::vector<double> samples;
//     BH_FIELDS(name, nullable(loss), omit_empty(positive(samples)))
//   };
//
// A field may be a number, a bool, a string, a Value, an enum, another such struct, or an optional,
// container, map or variant of those. An empty optional is left out, and any other field is
// required. Unknown keys are skipped. There are three ways to customise:
//
// - An enum is written by name if `enum_names(Enum)` returns its names, and else as a number.
// - A struct's `validate(const JsonReader&)` checks what concerns several of its fields.
// - A type with `write_custom` and `read_custom` overloads is converted by those.
#pragma once

#include "base/json_document.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>
#include <variant>

#define BH_FIELDS(...)                                                                             \
  void visit_fields(const auto& visitor) {                                                         \
    using namespace ::bh::host::field_rules;                                                       \
    ::bh::host::json_detail::visit_each(visitor, #__VA_ARGS__, __VA_ARGS__);                       \
  }                                                                                                \
  void visit_fields(const auto& visitor) const {                                                   \
    using namespace ::bh::host::field_rules;                                                       \
    ::bh::host::json_detail::visit_each(visitor, #__VA_ARGS__, __VA_ARGS__);                       \
  }

namespace bh::host {

template <class T>
concept NamedEnum = std::is_enum_v<T> && requires(T value) { enum_names(value); };

template <NamedEnum T> const char* name_of(T value) {
  return enum_names(value).at(static_cast<std::size_t>(value));
}

namespace json_detail {

struct Rules {
  bool omit_empty = false;
  bool non_empty = false;
  bool nullable = false;
  bool positive = false;
  bool non_negative = false;
  bool fraction = false;
};

template <class T> struct Field {
  T& value;
  Rules rules = {};
};

template <class T, template <class...> class Template> inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

template <class T> auto as_field(T& value) {
  if constexpr (is_a<T, Field>) {
    return value;
  } else {
    return Field<T>{value};
  }
}

struct Rule {
  bool Rules::* flag;

  auto operator()(auto&& value) const {
    auto field = as_field(value);
    field.rules.*flag = true;
    return field;
  }
};

/// Removes the first entry from a field list's text, and returns the name inside its rules.
inline std::string_view take_name(std::string_view& list) {
  std::string_view entry = list.substr(0, list.find(','));
  list.remove_prefix(std::min(entry.size() + 1, list.size()));
  entry = entry.substr(0, entry.find(')'));
  return entry.substr(entry.find_last_of("( ") + 1);
}

void visit_each(const auto& visitor, std::string_view list, auto&&... fields) {
  (visitor(take_name(list), as_field(fields)), ...);
}

template <class T> bool is_empty(const T& value) {
  if constexpr (requires { value.empty(); }) {
    return value.empty();
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value == T{};
  } else {
    return false;
  }
}

template <class T>
using Widest = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>;

template <class T>
concept Primitive =
    std::is_same_v<T, bool> || std::is_same_v<T, std::string> || std::is_same_v<T, Value>;

template <class T> void write(const JsonWriter& out, const T& value);
template <class T> void read(const JsonReader& in, T& value, Rules rules = {});

struct FieldWriter {
  const JsonWriter& out;

  template <class T> void operator()(std::string_view name, Field<const T> field) const {
    bool omitted = field.rules.omit_empty && is_empty(field.value);
    if constexpr (is_a<T, std::optional>) {
      omitted = !field.value && !(field.rules.nullable && std::is_class_v<typename T::value_type>);
    }
    if (!omitted) {
      write(out.member(name), field.value);
    }
  }
};

struct FieldReader {
  const JsonReader& in;

  template <class T> void operator()(std::string_view name, Field<T> field) const {
    const bool required = !is_a<T, std::optional> && !field.rules.omit_empty;
    if (const std::optional<JsonReader> member = required ? in.at(name) : in.find(name)) {
      read(*member, field.value, field.rules);
    }
  }
};

template <class T> void write(const JsonWriter& out, const T& value) {
  if constexpr (Primitive<T> || std::is_floating_point_v<T>) {
    out.set(value);
  } else if constexpr (std::is_integral_v<T>) {
    out.set(Widest<T>{value});
  } else if constexpr (NamedEnum<T>) {
    out.set(std::string(name_of(value)));
  } else if constexpr (std::is_enum_v<T>) {
    out.set(static_cast<std::int64_t>(value));
  } else if constexpr (requires { write_custom(out, value); }) {
    write_custom(out, value);
  } else if constexpr (is_a<T, std::optional>) {
    if (value) {
      write(out, *value);
    }
  } else if constexpr (is_a<T, std::variant>) {
    write(out.member("type"), value.index());
    std::visit([&](const auto& held) { write(out.member("value"), held); }, value);
  } else if constexpr (is_a<T, std::pair>) {
    write(out.append(), value.first);
    write(out.append(), value.second);
  } else if constexpr (is_a<T, std::map>) {
    out.make_map();
    for (const auto& [key, item] : value) {
      if constexpr (NamedEnum<typename T::key_type>) {
        write(out.member(name_of(key)), item);
      } else {
        write(out.member(key), item);
      }
    }
  } else if constexpr (std::ranges::range<T>) {
    out.make_list();
    for (const auto& item : value) {
      write(out.append(), item);
    }
  } else {
    out.make_map();
    if constexpr (!std::is_empty_v<T>) {
      value.visit_fields(FieldWriter{out});
    }
  }
}

template <class T> void read_number(const JsonReader& in, T& value, Rules rules) {
  std::conditional_t<std::is_integral_v<T>, Widest<T>, double> number = 0;
  bool fits = true;
  if constexpr (std::is_integral_v<T>) {
    in.get(number);
    fits = std::in_range<T>(number);
  } else if (in.is_null() && (rules.nullable || !in.validates())) {
    number = NAN;
  } else {
    in.get(number);
  }
  const auto x = static_cast<double>(number);
  if (!fits || (in.validates() && ((rules.positive && x <= 0) || (rules.non_negative && x < 0) ||
                                   (rules.fraction && (x < 0 || x > 1))))) {
    in.fail("is out of range");
  }
  value = static_cast<T>(number);
}

template <NamedEnum T> std::optional<T> enum_named(std::string_view name) {
  const auto names = enum_names(T{});
  const auto found = std::find(names.begin(), names.end(), name);
  return found != names.end() ? std::optional(static_cast<T>(found - names.begin())) : std::nullopt;
}

template <class T> void read_enum(const JsonReader& in, T& value) {
  if constexpr (NamedEnum<T>) {
    std::string name;
    in.get(name);
    if (!enum_named<T>(name)) {
      const auto names = enum_names(value);
      in.fail("is not known." + suggestion(name, Names(names.begin(), names.end())));
    }
    value = *enum_named<T>(name);
  } else {
    std::underlying_type_t<T> number = 0;
    read(in, number);
    value = static_cast<T>(number);
  }
}

template <class... T> void read_variant(const JsonReader& in, std::variant<T...>& value) {
  std::size_t index = 0;
  read(in.at("type"), index);
  if (index >= sizeof...(T)) {
    in.at("type").fail("is out of range");
  }
  std::size_t next = 0;
  ((next++ == index ? read(in.at("value"), value.template emplace<T>()) : void()), ...);
}

template <class T> void read(const JsonReader& in, T& value, Rules rules) {
  if constexpr (Primitive<T>) {
    in.get(value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    read_number(in, value, rules);
  } else if constexpr (std::is_enum_v<T>) {
    read_enum(in, value);
  } else if constexpr (requires { read_custom(in, value); }) {
    read_custom(in, value);
  } else if constexpr (is_a<T, std::optional>) {
    if (!(rules.nullable && std::is_class_v<typename T::value_type> && in.is_null())) {
      read(in, value.emplace(), rules);
    }
  } else if constexpr (is_a<T, std::variant>) {
    read_variant(in, value);
  } else if constexpr (is_a<T, std::map>) {
    for (const JsonReader& member : in.members()) {
      if constexpr (!NamedEnum<typename T::key_type>) {
        read(member, value[member.key()], rules);
      } else if (const auto key = enum_named<typename T::key_type>(member.key())) {
        read(member, value[*key], rules);
      }
    }
  } else if constexpr (std::ranges::range<T>) {
    value.clear();
    for (const JsonReader& item : in.items()) {
      typename T::value_type element{};
      read(item, element, rules);
      value.insert(value.end(), std::move(element));
    }
    if (rules.non_empty && value.empty() && in.validates()) {
      in.fail("is empty");
    }
  } else if constexpr (!std::is_empty_v<T>) {
    value.visit_fields(FieldReader{in});
    if constexpr (requires { value.validate(in); }) {
      if (in.validates()) {
        value.validate(in);
      }
    }
  }
}

} // namespace json_detail

/// What a field list may say of a field. A rule for numbers also applies to those in a container.
namespace field_rules {

/// Left out where it is empty or 0, and so not required.
inline constexpr json_detail::Rule omit_empty{&json_detail::Rules::omit_empty};
inline constexpr json_detail::Rule non_empty{&json_detail::Rules::non_empty};
/// Null stands for a number that is not finite, read as NaN, or for an empty optional struct.
inline constexpr json_detail::Rule nullable{&json_detail::Rules::nullable};
inline constexpr json_detail::Rule positive{&json_detail::Rules::positive};
inline constexpr json_detail::Rule non_negative{&json_detail::Rules::non_negative};
/// From 0 to 1.
inline constexpr json_detail::Rule fraction{&json_detail::Rules::fraction};

} // namespace field_rules

/// On one line, unless `indent` is given.
template <class T> std::string write_json(const T& value, int indent = -1) {
  JsonDocument document;
  json_detail::write(document.writer(), value);
  return document.text(indent);
}

/// Throws JsonError for a field that is missing, of the wrong type or against its rules.
template <class T> T read_json(const JsonReader& in) {
  T value{};
  json_detail::read(in, value);
  return value;
}

/// For a line that another of this program's processes wrote. Only its types are checked.
template <class T> T read_message(std::string_view line) {
  return read_json<T>(JsonDocument(line).reader(false));
}

/// As the generic Value that its JSON would be read as.
template <class T> Value to_value(const T& value, const std::string& key = "") {
  JsonDocument document;
  json_detail::write(document.writer(), value);
  auto generic = read_json<Value>(document.reader());
  generic.key = key;
  return generic;
}

} // namespace bh::host
