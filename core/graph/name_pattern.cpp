#include "graph/name_pattern.hpp"

#include <charconv>
#include <optional>

namespace bh::host {
namespace {

/// Where the match that begins at `at` ends, if there is one.
std::optional<std::size_t> match_from(std::string_view name, std::size_t at,
                                      std::string_view pattern, Scope& numbers) {
  for (std::size_t next = 0; next < pattern.size(); ++next) {
    const std::size_t close = pattern[next] == '{' ? pattern.find('}', next) : pattern.npos;
    if (close != pattern.npos) {
      std::uint32_t number = 0;
      const auto [end, error] =
          std::from_chars(name.data() + at, name.data() + name.size(), number);
      if (error != std::errc()) {
        return std::nullopt;
      }
      numbers[std::string(pattern.substr(next + 1, close - next - 1))] = {number};
      at = end - name.data();
      next = close;
    } else if (at < name.size() && name[at] == pattern[next]) {
      ++at;
    } else {
      return std::nullopt;
    }
  }
  return at == name.size() || name[at] == '.' ? std::optional(at) : std::nullopt;
}

/// The start and the end of the first match.
std::optional<std::pair<std::size_t, std::size_t>>
find_match(const std::string& name, std::string_view pattern, Scope& numbers) {
  const bool anchored = pattern.starts_with('^');
  pattern.remove_prefix(anchored ? 1 : 0);
  for (std::size_t at = 0; at < (anchored ? 1 : name.size()); ++at) {
    if (at == 0 || name[at - 1] == '.') {
      if (const auto end = match_from(name, at, pattern, numbers)) {
        return std::pair(at, *end);
      }
    }
  }
  return std::nullopt;
}

} // namespace

bool matches_pattern(const std::string& name, const std::string& pattern) {
  Scope numbers;
  return find_match(name, pattern, numbers).has_value();
}

std::string apply_renaming(const std::string& name, const Value& rule, Scope scope) {
  const auto match = find_match(name, rule.key, scope);
  if (!match) {
    return name;
  }
  std::string text = rule.as_text();
  for (std::size_t open = text.find('{'); open != text.npos; open = text.find('{')) {
    const std::size_t close = text.find('}', open);
    if (close == text.npos) {
      rule.fail("a brace is not closed.");
    }
    Value expression = rule;
    expression.text = text.substr(open + 1, close - open - 1);
    text.replace(open, close + 1 - open, std::to_string(evaluate(expression, scope)));
  }
  return name.substr(0, match->first) + text + name.substr(match->second);
}

} // namespace bh::host
