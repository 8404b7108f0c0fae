#include "base/json_document.hpp"

#include "base/json.hpp"
#include "base/utf8.hpp"

#include <algorithm>

namespace bh::host {
namespace {

Json json_of(const Value& value, bool sorted = false) {
  if (value.is_scalar()) {
    const Json typed = value.quoted ? Json() : Json::parse(value.text, nullptr, false);
    return typed.is_number() || typed.is_boolean() ? typed : Json(escape_bytes(value.text));
  }
  std::vector<const Value*> items(value.items.size());
  std::ranges::transform(value.items, items.begin(), [](const Value& item) { return &item; });
  if (sorted && value.is_map()) {
    std::ranges::sort(items, {}, &Value::key);
  }
  Json json = value.is_list() ? Json::array() : value.is_map() ? Json::object() : Json();
  for (const Value* item : items) {
    (value.is_list() ? json.emplace_back() : json[escape_bytes(item->key)]) =
        json_of(*item, sorted);
  }
  return json;
}

Value value_of_json(const Json& json, const std::string& key) {
  Value value{.key = key};
  if (json.is_structured()) {
    value.kind = json.is_array() ? Value::Kind::list : Value::Kind::map;
    for (auto item = json.begin(); item != json.end(); ++item) {
      value.items.push_back(
          value_of_json(*item, json.is_array() ? key : unescape_bytes(item.key())));
    }
  } else if (!json.is_null()) {
    value.kind = Value::Kind::scalar;
    value.quoted = json.is_string();
    value.text = json.is_string() ? unescape_bytes(json.get<std::string>()) : json.dump();
  }
  return value;
}

void escape_strings(Json& json) {
  if (json.is_string()) {
    json = escape_bytes(json.get_ref<const std::string&>());
  } else if (json.is_structured()) {
    for (Json& item : json) {
      escape_strings(item);
    }
  }
}

} // namespace

void JsonWriter::set(bool value) const { json_ = value; }
void JsonWriter::set(std::int64_t value) const { json_ = value; }
void JsonWriter::set(std::uint64_t value) const { json_ = value; }
void JsonWriter::set(double value) const { json_ = value; }
void JsonWriter::set(const std::string& value) const { json_ = escape_bytes(value); }
void JsonWriter::set(const Value& value) const { json_ = json_of(value); }
void JsonWriter::make_list() const { json_ = Json::array(); }
void JsonWriter::make_map() const { json_ = Json::object(); }
JsonWriter JsonWriter::append() const { return JsonWriter(json_.emplace_back()); }

JsonWriter JsonWriter::member(std::string_view key) const {
  return JsonWriter(json_[escape_bytes(key)]);
}

void JsonReader::fail(const std::string& message) const {
  std::string place;
  for (const JsonReader* step = this; step->parent_ != nullptr; step = step->parent_) {
    place.insert(0, '/' + step->key_);
  }
  throw JsonError(JsonError::Kind::content, (place.empty() ? "the top" : place) + ": " + message);
}

void JsonReader::require(bool holds, const char* expected) const {
  if (!holds) {
    fail(std::string("should be ") + expected);
  }
}

JsonReader JsonReader::child(const Json& json, std::string key) const {
  JsonReader reader(json, validates_);
  reader.parent_ = this;
  reader.key_ = std::move(key);
  return reader;
}

bool JsonReader::is_null() const { return json_.is_null(); }

void JsonReader::get(bool& value) const {
  require(json_.is_boolean(), "true or false");
  json_.get_to(value);
}

void JsonReader::get(std::int64_t& value) const {
  require(json_.is_number_integer(), "a whole number");
  json_.get_to(value);
  require(!json_.is_number_unsigned() || value >= 0, "less than 2^63");
}

void JsonReader::get(std::uint64_t& value) const {
  require(json_.is_number_unsigned(), "a whole number, 0 or more");
  json_.get_to(value);
}

void JsonReader::get(double& value) const {
  require(json_.is_number(), "a number");
  json_.get_to(value);
}

void JsonReader::get(std::string& value) const {
  require(json_.is_string(), "a string");
  value = unescape_bytes(json_.get_ref<const std::string&>());
}

void JsonReader::get(Value& value) const { value = value_of_json(json_, key_); }

std::vector<JsonReader> JsonReader::items() const {
  require(json_.is_array(), "an array");
  std::vector<JsonReader> readers;
  readers.reserve(json_.size());
  for (const Json& item : json_) {
    readers.push_back(child(item, std::to_string(readers.size())));
  }
  return readers;
}

std::vector<JsonReader> JsonReader::members() const {
  require(json_.is_object(), "an object");
  std::vector<JsonReader> readers;
  for (auto member = json_.begin(); member != json_.end(); ++member) {
    readers.push_back(child(*member, unescape_bytes(member.key())));
  }
  return readers;
}

std::optional<JsonReader> JsonReader::find(std::string_view key) const {
  require(json_.is_object(), "an object");
  const auto found = json_.find(std::string(key));
  return found != json_.end() ? std::optional(child(*found, found.key())) : std::nullopt;
}

JsonReader JsonReader::at(std::string_view key) const {
  const std::optional<JsonReader> found = find(key);
  if (!found) {
    fail("lacks \"" + std::string(key) + '"');
  }
  return *found;
}

void JsonReader::require_keys(const Names& keys) const {
  for (const std::string& key : keys) {
    at(key);
  }
}

JsonDocument::JsonDocument() : json_(std::make_unique<Json>()) {}

JsonDocument::JsonDocument(std::string_view text) : JsonDocument() {
  constexpr int most_depth = 100; // Reading recurses.
  try {
    *json_ = Json::parse(text, [](int depth, Json::parse_event_t, const Json&) {
      if (depth > most_depth) {
        throw JsonError(JsonError::Kind::depth, "it is nested too deeply");
      }
      return true;
    });
  } catch (const Json::exception& error) {
    const std::string what = error.what();
    throw JsonError(JsonError::Kind::syntax, what.substr(what.find(' ') + 1, 200));
  }
}

JsonDocument::~JsonDocument() = default;

std::string JsonDocument::text(int indent) const { return to_text(*json_, indent); }

std::string to_line(Json json) {
  escape_strings(json);
  return unescape_bytes(to_text(json, -1));
}

std::optional<double> json_number(const Value& value) {
  const Json json = json_of(value);
  return json.is_number() ? std::optional(json.get<double>()) : std::nullopt;
}

std::string canonical_text(const Value& value) { return to_text(json_of(value, true), -1); }

} // namespace bh::host
