#include "base/value.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

namespace bh::host {
namespace {

/// The edit distance, with a swap of adjacent letters counting as one edit.
std::size_t distance(const std::string& a, const std::string& b) {
  std::vector<std::vector<std::size_t>> d(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        d[i][j] = i + j;
        continue;
      }
      const std::size_t replace = d[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      d[i][j] = std::min({d[i - 1][j] + 1, d[i][j - 1] + 1, replace});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        d[i][j] = std::min(d[i][j], d[i - 2][j - 2] + 1);
      }
    }
  }
  return d[a.size()][b.size()];
}

double parse_number(const Value& value) {
  std::string_view digits = value.as_text();
  if (digits.starts_with('+')) {
    digits.remove_prefix(1);
  }
  double number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size() || !std::isfinite(number)) {
    const bool comma = digits.find(',') != std::string_view::npos;
    value.fail(fmt::format("\"{}\" is not a number.{}", value.text,
                           comma ? " Use a point for decimals, and [a, b] for a list." : ""));
  }
  if (digits.size() > 1 && digits[0] == '0' && std::isdigit(digits[1]) != 0) {
    value.fail(
        fmt::format("\"{}\" could be octal or decimal. Leave out the leading zero.", digits));
  }
  return number;
}

} // namespace

std::string Location::text() const {
  return line > 0 ? fmt::format("{}:{}:{}", source, line, column) : source;
}

void Location::fail(const std::string& message) const { throw InputError(text() + ": " + message); }

void Value::fail(const std::string& message) const {
  location.fail(key.empty() ? message : key + ": " + message);
}

const Value* Value::find(const std::string& name) const {
  return find_by(entries(), name, &Value::key);
}

void Value::set(Value entry) {
  kind = Kind::map;
  const auto found = std::ranges::find(items, entry.key, &Value::key);
  (found != items.end() ? *found : items.emplace_back()) = std::move(entry);
}

void Value::erase(const std::string& name) {
  std::erase_if(items, [&](const Value& entry) { return entry.key == name; });
}

const std::vector<Value>& Value::entries() const {
  if (is_scalar() || is_list()) {
    fail("expected \"key: value\" pairs, with a space after each colon.");
  }
  return items;
}

void Value::allow_keys(const Names& known) const {
  for (const Value& entry : entries()) {
    if (std::ranges::find(known, entry.key) == known.end()) {
      entry.key_location.fail(
          fmt::format("unknown key \"{}\".{}", entry.key, suggestion(entry.key, known)));
    }
  }
}

std::vector<Value> Value::as_list() const {
  if (kind == Kind::empty) {
    fail("the value is missing.");
  }
  return is_list() ? items : std::vector{*this};
}

const std::string& Value::as_text() const {
  if (!is_scalar()) {
    fail(kind == Kind::empty ? "the value is missing."
         : is_list()         ? "expected one value, not a list."
                             : "expected one value, not \"key: value\" pairs.");
  }
  return text;
}

std::string Value::optional_text(const std::string& name) const {
  const Value* entry = find(name);
  return entry != nullptr && entry->kind != Kind::empty ? entry->as_text() : "";
}

bool Value::as_bool() const {
  const std::string word = lower_case(as_text());
  if (word == "true" || word == "yes" || word == "on") {
    return true;
  }
  if (word != "false" && word != "no" && word != "off") {
    fail(fmt::format("\"{}\" is neither true nor false.", text));
  }
  return false;
}

double Value::as_real(double least, double most) const {
  const double number = parse_number(*this);
  if (number < least) {
    fail(fmt::format("{} is too small: the least is {}.", text, least));
  }
  if (number > most) {
    fail(fmt::format("{} is too large: the most is {}.", text, most));
  }
  return number;
}

std::int64_t Value::as_integer(std::int64_t least, std::int64_t most) const {
  const double number = as_real(static_cast<double>(least), static_cast<double>(most));
  if (number != std::floor(number)) {
    fail(fmt::format("{} is not a whole number.", text));
  }
  return static_cast<std::int64_t>(number);
}

std::string Value::as_choice(const Names& choices) const {
  const auto found = std::ranges::find(choices, lower_case(as_text()), lower_case);
  if (found == choices.end()) {
    fail(fmt::format("\"{}\" is not known.{}", text, suggestion(text, choices)));
  }
  return *found;
}

std::filesystem::path Value::as_path() const {
  std::filesystem::path path = as_text();
  if (const char* home = std::getenv("HOME"); home != nullptr && text.starts_with("~/")) {
    path = std::filesystem::path(home) / text.substr(2);
  }
  if (path.empty()) {
    fail("the path is empty.");
  }
  if (location.line > 0) {
    path = std::filesystem::path(location.source).parent_path() / path;
  }
  return std::filesystem::absolute(path).lexically_normal();
}

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

std::string suggestion(const std::string& given, const Names& known) {
  const std::string word = lower_case(given.substr(0, 64));
  Names nearest;
  std::size_t least = std::max<std::size_t>(1, word.size() / 3);
  for (const std::string& name : known) {
    const std::size_t edits = word.size() > 3 && name.starts_with(word)
                                  ? 1
                                  : distance(word, lower_case(name.substr(0, 128)));
    if (edits < least) {
      nearest.clear();
      least = edits;
    }
    if (edits == least) {
      nearest.push_back(name);
    }
  }
  if (!nearest.empty() && nearest.size() <= 2) {
    return fmt::format(" Did you mean \"{}\"?", fmt::join(nearest, "\" or \""));
  }
  return known.empty() ? " There are none."
                       : fmt::format(" Choose from: {}.", fmt::join(known, ", "));
}

} // namespace bh::host
