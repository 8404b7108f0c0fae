// The random choices of one seeded case.
#pragma once

#include <bench_host/random.hpp>

#include <initializer_list>

namespace bh::host::test {

class Random {
public:
  explicit Random(std::uint64_t key) : key_(key) {}

  int below(std::size_t count) { return static_cast<int>(random_bits(key_, draws_++) % count); }
  /// From 1 to `most`.
  std::int64_t up_to(std::size_t most) { return 1 + below(most); }
  template <class T> T one_of(std::initializer_list<T> all) {
    return all.begin()[below(all.size())];
  }

private:
  std::uint64_t key_;
  std::uint64_t draws_ = 0;
};

} // namespace bh::host::test
