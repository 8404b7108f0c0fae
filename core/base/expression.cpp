#include "base/expression.hpp"

#include <fmt/format.h>

#include <optional>

namespace bh::host {
namespace {

/// Empty after an arithmetic fault, which is an error only if the value is used: the branch of an
/// "if" that is not taken may divide by zero.
using Number = std::optional<std::int64_t>;

constexpr std::size_t most_characters = 400;
constexpr std::int64_t most_magnitude = (std::int64_t{1} << 31) - 1;

bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

class Parser {
public:
  Parser(const Value& value, const Scope& scope)
      : value_(value), scope_(scope), rest_(value.as_text()) {}

  std::int64_t run() {
    if (rest_.size() > most_characters) {
      value_.fail(fmt::format("an expression may have {} characters at most.", most_characters));
    }
    const Number result = conditional();
    if (!peek().empty()) {
      fail(fmt::format("did not expect \"{}\".", peek()));
    }
    if (!result) {
      fail(fault_);
    }
    return *result;
  }

private:
  [[noreturn]] void fail(const std::string& message) const {
    value_.fail(fmt::format("in \"{}\": {}", value_.text, message));
  }

  Number fault(std::string message) {
    fault_ = std::move(message);
    return std::nullopt;
  }

  std::string_view peek() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
    std::size_t length = 0;
    while (length < rest_.size() && is_word_character(rest_[length])) {
      ++length;
    }
    const bool pair = rest_.size() > 1 && rest_[1] == '=';
    return rest_.substr(0, length > 0 ? length : pair ? 2 : 1);
  }

  std::string_view take() {
    const std::string_view token = peek();
    rest_.remove_prefix(token.size());
    return token;
  }

  bool accept(std::string_view token) { return peek() == token && !take().empty(); }

  void expect(std::string_view token) {
    if (!accept(token)) {
      fail(fmt::format("expected \"{}\".", token));
    }
  }

  Number conditional() {
    const Number chosen = binary(0);
    if (!accept("if")) {
      return chosen;
    }
    const Number condition = binary(0);
    expect("else");
    const Number otherwise = conditional();
    return !condition ? condition : *condition != 0 ? chosen : otherwise;
  }

  static int precedence(std::string_view op) {
    static const std::map<std::string_view, int> levels{
        {"or", 0}, {"and", 1}, {"==", 2}, {"!=", 2}, {"<", 2}, {"<=", 2}, {">", 2},
        {">=", 2}, {"+", 3},   {"-", 3},  {"*", 4},  {"/", 4}, {"%", 4}};
    const auto found = levels.find(op);
    return found != levels.end() ? found->second : -1;
  }

  Number binary(int level) {
    Number left = operand();
    while (precedence(peek()) >= level) {
      const std::string_view op = take();
      const Number right = binary(precedence(op) + 1);
      if (left && (op == "and" || op == "or")) {
        left = (*left != 0) == (op == "or") ? left : right;
      } else {
        left = left && right ? apply(op, *left, *right) : std::nullopt;
      }
    }
    return left;
  }

  Number apply(std::string_view op, std::int64_t a, std::int64_t b) {
    if (precedence(op) == 2) {
      const bool holds = op == "!=" ? a != b
                         : a == b   ? op.ends_with('=')
                                    : op[0] == (a < b ? '<' : '>');
      return holds ? 1 : 0;
    }
    if ((op == "/" || op == "%") && b == 0) {
      return fault("division by zero.");
    }
    return bounded(op == "+"   ? a + b
                   : op == "-" ? a - b
                   : op == "*" ? a * b
                   : op == "/" ? a / b
                               : a % b);
  }

  Number bounded(std::int64_t number) {
    return std::abs(number) <= most_magnitude ? number : fault("the number is too large.");
  }

  Number operand() {
    const std::string token(take());
    if (token == "(") {
      const Number inner = conditional();
      expect(")");
      return inner;
    }
    if (token == "-" || token == "not") {
      const Number inner = token == "-" ? operand() : binary(2);
      return inner ? apply(token == "-" ? "-" : "==", 0, *inner) : inner;
    }
    if (token.empty() || !is_word_character(token[0])) {
      fail("expected a whole number or a name.");
    }
    if (std::isdigit(token[0]) != 0) {
      Value literal = value_;
      literal.text = token;
      return literal.as_integer(0, most_magnitude);
    }
    if (const std::string word = lower_case(token); word == "true" || word == "false") {
      return word == "true" ? 1 : 0;
    }
    return variable(token);
  }

  Number variable(const std::string& name) {
    const auto found = scope_.find(name);
    if (found == scope_.end()) {
      const Names known = to_vector(scope_, &Scope::value_type::first);
      fail(fmt::format("\"{}\" is not a parameter.{}", name, suggestion(name, known)));
    }
    const std::vector<std::int64_t>& values = found->second;
    if (!accept("[")) {
      if (values.size() != 1) {
        fail(fmt::format("\"{0}\" is a list. Pick an item, as in \"{0}[0]\".", name));
      }
      return values[0];
    }
    const Number index = conditional();
    expect("]");
    if (index && (*index < 0 || *index >= std::ssize(values))) {
      return fault(fmt::format("\"{}\" has no item {}.", name, *index));
    }
    return index ? Number(values[*index]) : index;
  }

  const Value& value_;
  const Scope& scope_;
  std::string_view rest_;
  std::string fault_;
};

} // namespace

std::int64_t evaluate(const Value& expression, const Scope& scope) {
  return Parser(expression, scope).run();
}

std::vector<std::int64_t> evaluate_list(const Value& expressions, const Scope& scope) {
  return to_vector(expressions.as_list(), [&](const Value& one) { return evaluate(one, scope); });
}

} // namespace bh::host
