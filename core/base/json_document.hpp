// Access to a JSON document without the library's slow header. json_fields.hpp builds on it.
#pragma once

#include "base/json_fwd.hpp"
#include "base/value.hpp"

#include <memory>
#include <optional>
#include <string_view>

namespace bh::host {

struct JsonError : std::runtime_error {
  enum class Kind : std::uint8_t {
    syntax,
    depth,
    content ///< The message starts with the place, such as "/cells/2/batch: ".
  };

  JsonError(Kind of, const std::string& message) : runtime_error(message), kind(of) {}

  Kind kind;
};

/// A place in a document that is being written. It holds null at first, and must be filled before
/// its parent gets another item.
class JsonWriter {
public:
  explicit JsonWriter(Json& json) : json_(json) {}

  void set(bool value) const;
  void set(std::int64_t value) const;
  void set(std::uint64_t value) const;
  void set(double value) const; ///< Text shows null for one that is not finite.
  void set(const std::string& value) const;
  /// An unquoted scalar that spells a JSON number or boolean is written as one.
  void set(const Value& value) const;
  void make_list() const;
  void make_map() const;
  JsonWriter append() const;
  JsonWriter member(std::string_view key) const;

private:
  Json& json_;
};

/// A place in a document that is being read. It must not outlive its parent. A value of the wrong
/// type throws JsonError.
class JsonReader {
public:
  JsonReader(const Json& json, bool validates) : json_(json), validates_(validates) {}

  [[noreturn]] void fail(const std::string& message) const;
  /// False for what this program wrote to a pipe, whose values are taken as they are.
  bool validates() const { return validates_; }
  const std::string& key() const { return key_; }

  bool is_null() const;
  void get(bool& value) const;
  void get(std::int64_t& value) const;
  void get(std::uint64_t& value) const;
  void get(double& value) const;
  void get(std::string& value) const;
  void get(Value& value) const;
  std::vector<JsonReader> items() const;
  std::vector<JsonReader> members() const;
  std::optional<JsonReader> find(std::string_view key) const;
  JsonReader at(std::string_view key) const;
  void require_keys(const Names& keys) const;

private:
  JsonReader child(const Json& json, std::string key) const;
  void require(bool holds, const char* expected) const;

  const Json& json_;
  bool validates_;
  const JsonReader* parent_ = nullptr;
  std::string key_; // Or the index in a list.
};

class JsonDocument {
public:
  JsonDocument();
  /// Throws JsonError.
  explicit JsonDocument(std::string_view text);
  ~JsonDocument();

  JsonWriter writer() { return JsonWriter(*json_); }
  JsonReader reader(bool validates = true) const { return {*json_, validates}; }
  /// On one line if `indent` is negative.
  std::string text(int indent) const;

private:
  std::unique_ptr<Json> json_;
};

/// The number that `value` is written as, if it is one.
std::optional<double> json_number(const Value& value);

/// JSON text that is equal for equal values, whatever the order of their keys.
std::string canonical_text(const Value& value);

} // namespace bh::host
