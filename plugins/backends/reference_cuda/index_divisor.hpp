#pragma once

#include <bench_host/random.hpp>

namespace bh::reference_cuda {

BH_HOST_DEVICE constexpr std::int64_t ceil_div(std::int64_t count, std::int64_t size) {
  return (count + size - 1) / size;
}

/// Divides any index from 0 up to 2^63 by a multiplication and a shift (Granlund and Montgomery).
class IndexDivisor {
public:
  explicit IndexDivisor(std::int64_t value = 1) : value_(value > 0 ? value : 1) {
    while ((std::int64_t{1} << shift_) < value_) {
      ++shift_;
    }
    factor_ = static_cast<std::uint64_t>(((Wide{1} << (63 + shift_)) + value_ - 1) / value_);
  }

  struct Result {
    std::int64_t quotient;
    std::int64_t rest;
  };

  BH_HOST_DEVICE std::int64_t value() const { return value_; }
  BH_HOST_DEVICE Result divide(std::int64_t index) const {
    const std::uint64_t twice = 2 * static_cast<std::uint64_t>(index);
    const auto high = static_cast<std::uint64_t>(Wide{twice} * factor_ >> 64);
    const auto quotient = static_cast<std::int64_t>(high >> shift_);
    return {quotient, index - quotient * value_};
  }

private:
  using Wide = __uint128_t;

  std::int64_t value_;
  std::uint64_t factor_ = 0;
  int shift_ = 0;
};

} // namespace bh::reference_cuda
