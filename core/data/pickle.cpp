#include "data/pickle.hpp"

#include <fmt/format.h>

#include <unordered_map>

namespace bh::host {
namespace {

using Kind = Pickled::Kind;

/// CIFAR-100's training set, the largest of the files, has about 200,000.
constexpr std::size_t most_opcodes = 1'000'000;

/// Runs a pickle's opcodes on a stack and a memo. Calls are recorded, never made.
class Unpickler {
public:
  Unpickler(std::string_view bytes, const Location& where, std::deque<Pickled>& values)
      : rest_(bytes), size_(bytes.size()), where_(where), values_(values) {}

  const Pickled* run() {
    for (std::size_t count = 0; count < most_opcodes; ++count) {
      const char opcode = take(1)[0];
      if (opcode == '.') {
        return top();
      }
      execute(opcode);
    }
    fail("has too many values");
  }

private:
  void execute(char opcode) {
    switch (opcode) {
    case 'N': // None
      return push({});
    case '\x88': // True
    case '\x89': // False
      return push({Kind::number, opcode == '\x88' ? 1 : 0});
    case 'K':
      return push({Kind::number, integer(1)});
    case 'M':
      return push({Kind::number, integer(2)});
    case 'J':
      return push({Kind::number, static_cast<std::int32_t>(integer(4))});
    case '\x8a': // Python 2's long, taken as not negative.
      return push({Kind::number, integer(integer(1))});
    case 'U': // Strings and bytes, after a length of 1, 4 or 8 bytes.
    case 'C':
    case '\x8c':
      return push({Kind::text, 0, take(integer(1))});
    case 'T':
    case 'B':
    case 'X':
      return push({Kind::text, 0, take(integer(4))});
    case '\x8e':
      return push({Kind::text, 0, take(integer(8))});
    case 'c': // A module and a name in it, a line each.
      take(rest_.find('\n'));
      take(1);
      take(rest_.find('\n'));
      take(1);
      return push({});
    case '}':
      return push({Kind::dict});
    case ']':
    case ')':
      return push({Kind::sequence});
    case 't':
      return push({.kind = Kind::sequence, .items = pop(since_mark())});
    case '\x85': // Tuples of 1, 2 and 3.
    case '\x86':
    case '\x87':
      return push({.kind = Kind::sequence, .items = pop(opcode - '\x84')});
    case 'R':    // A call.
    case '\x93': // A module and a name in it.
      return push({.kind = Kind::object, .items = pop(2)});
    case 'a': // A list's item.
    case 'b': // An object's state.
      return append(1);
    case 's': // A dict's entry.
      return append(2);
    case 'e': // Several of either.
    case 'u':
      return append(since_mark());
    default:
      return execute_bookkeeping(opcode);
    }
  }

  /// The opcodes that make no new value: framing, marks and the memo.
  void execute_bookkeeping(char opcode) {
    if (opcode == '\x80' || opcode == '\x95') { // The protocol, or a frame's length.
      take(opcode == '\x80' ? 1 : 8);
    } else if (opcode == '(') {
      marks_.push_back(stack_.size());
    } else if (opcode == 'q' || opcode == 'r' || opcode == '\x94') {
      const std::int64_t key =
          opcode == '\x94' ? std::ssize(memo_) : integer(opcode == 'q' ? 1 : 4);
      memo_[key] = top();
    } else if (opcode == 'h' || opcode == 'j') {
      const auto found = memo_.find(integer(opcode == 'h' ? 1 : 4));
      if (found == memo_.end()) {
        fail("refers to a value that it never had");
      }
      stack_.push_back(found->second);
    } else {
      fail(fmt::format("has the unexpected opcode {:#04x}", static_cast<unsigned char>(opcode)));
    }
  }

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) {
      fail("ends early");
    }
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  /// Little-endian.
  std::int64_t integer(std::uint64_t bytes) {
    const std::string_view digits = take(bytes);
    std::uint64_t number = 0;
    for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit) {
      number = number << 8 | static_cast<unsigned char>(*digit);
    }
    return static_cast<std::int64_t>(number);
  }

  void push(Pickled value) { stack_.push_back(&values_.emplace_back(std::move(value))); }

  void append(std::size_t count) {
    const std::vector<const Pickled*> items = pop(count);
    top()->items.insert(top()->items.end(), items.begin(), items.end());
  }

  void require_values(std::size_t count) const {
    if (count > stack_.size()) {
      fail("uses more values than it has");
    }
  }

  Pickled* top() const {
    require_values(1);
    return stack_.back();
  }

  std::vector<const Pickled*> pop(std::size_t count) {
    require_values(count);
    std::vector<const Pickled*> items(stack_.end() - static_cast<std::ptrdiff_t>(count),
                                      stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  std::size_t since_mark() {
    if (marks_.empty() || marks_.back() > stack_.size()) {
      fail("ends a list that it never began");
    }
    const std::size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  [[noreturn]] void fail(const std::string& what) const {
    where_.fail(fmt::format("this Python pickle {} (at byte {}). Download it again.", what,
                            size_ - rest_.size()));
  }

  std::string_view rest_;
  std::size_t size_;
  const Location& where_;
  std::deque<Pickled>& values_;
  std::vector<Pickled*> stack_;
  std::vector<std::size_t> marks_;
  std::unordered_map<std::int64_t, Pickled*> memo_;
};

} // namespace

const Pickled* Pickled::find(std::string_view key) const {
  for (std::size_t i = 0; kind == Kind::dict && i + 1 < items.size(); i += 2) {
    if (items[i]->text == key) {
      return items[i + 1];
    }
  }
  return nullptr;
}

const Pickled& Pickled::operator[](std::size_t index) const {
  static const Pickled absent;
  return index < items.size() ? *items[index] : absent;
}

Pickle::Pickle(std::string_view bytes, const Location& where)
    : root_(Unpickler(bytes, where, values_).run()) {}

} // namespace bh::host
