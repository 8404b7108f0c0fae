#pragma once

#include <cstdint>

namespace bh {

constexpr int divide_up(std::int64_t count, std::int64_t size) {
  return static_cast<int>((count + size - 1) / size);
}

/// Divides numbers from 0 up to 2^31 by a multiplication and a shift.
class Divisor {
public:
  constexpr explicit Divisor(int value = 1) : value_(value) {
    while ((std::int64_t{1} << (shift_ - 31)) < value) {
      ++shift_;
    }
    factor_ = static_cast<std::uint32_t>(((std::uint64_t{1} << shift_) + value - 1) / value);
  }

  struct Result {
    int quotient;
    int rest;
  };

  constexpr int value() const { return value_; }
  constexpr Result divide(int number) const {
    const auto quotient =
        static_cast<int>(std::uint64_t{static_cast<std::uint32_t>(number)} * factor_ >> shift_);
    return {quotient, number - quotient * value_};
  }

private:
  int value_;
  int shift_ = 31;
  std::uint32_t factor_ = 0;
};

} // namespace bh
