// Python pickles, read as plain data. No class or function is looked up or called.
#pragma once

#include "base/value.hpp"

#include <deque>

namespace bh::host {

struct Pickled {
  enum class Kind : std::uint8_t { other, number, text, sequence, dict, object };

  Kind kind = Kind::other;
  std::int64_t number = 0;
  std::string_view text = {}; ///< Of a string or of bytes.
  /// A list's or a tuple's items; a dict's keys and values in turn; or an object's constructor,
  /// arguments and state.
  std::vector<const Pickled*> items = {};

  /// A dict's value for `key`, or null.
  const Pickled* find(std::string_view key) const;
  /// An item, or a value of the kind `other` if there is no such item.
  const Pickled& operator[](std::size_t index) const;
};

/// Protocols 2 to 4, as far as dicts, lists, numbers, strings and NumPy's arrays use them.
class Pickle {
public:
  /// Borrows from `bytes`. Throws InputError at `where` for what it cannot read.
  Pickle(std::string_view bytes, const Location& where);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const Pickled& root() const { return *root_; }

private:
  std::deque<Pickled> values_;
  const Pickled* root_;
};

} // namespace bh::host
