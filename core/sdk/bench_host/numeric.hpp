// The element types of tensors, for code that runs on the CPU.
#pragma once

#include <bench_host/error.hpp>

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

namespace bh {

/// IEEE binary16. Conversion rounds to nearest, ties to even.
struct Half {
  std::uint16_t bits = 0;

  Half() = default;

  explicit Half(float value) {
    const auto sign = (std::bit_cast<std::uint32_t>(value) >> 16) & 0x8000U;
    const float size = std::fabs(value);
    const auto wide = std::bit_cast<std::uint32_t>(size);
    std::uint32_t rest = 0;
    if (std::isnan(value)) {
      rest = 0x7E00;
    } else if (size >= 65520.0F) {
      rest = 0x7C00;
    } else if (size < 0x1p-14F) {
      // Floats near 0.5 are 2^-24 apart, as subnormal halves are, so the addition rounds.
      rest = std::bit_cast<std::uint32_t>(size + 0.5F) - std::bit_cast<std::uint32_t>(0.5F);
    } else {
      rest = (wide - (112U << 23) + 0xFFFU + ((wide >> 13) & 1U)) >> 13;
    }
    bits = static_cast<std::uint16_t>(sign | rest);
  }

  operator float() const {
    const std::uint32_t rest = bits & 0x7FFFU;
    float size = 0;
    if (rest >= 0x7C00U) {
      size = std::bit_cast<float>((rest << 13) | 0x7F800000U);
    } else if (rest < 0x400U) {
      size = static_cast<float>(rest) * 0x1p-24F;
    } else {
      size = std::bit_cast<float>((rest << 13) + (112U << 23));
    }
    return std::bit_cast<float>(std::bit_cast<std::uint32_t>(size) | ((bits & 0x8000U) << 16));
  }
};

/// bfloat16: the upper half of a float. Conversion rounds to nearest, ties to even.
struct BFloat {
  std::uint16_t bits = 0;

  BFloat() = default;

  explicit BFloat(float value) {
    const auto wide = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t rounded = (wide + 0x7FFFU + ((wide >> 16) & 1U)) >> 16;
    bits = static_cast<std::uint16_t>(std::isnan(value) ? 0x7FC0U : rounded);
  }

  operator float() const { return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16); }
};

/// Converts between any two element types.
template <class To, class From> To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_class_v<To> || std::is_class_v<From>) {
    return static_cast<To>(static_cast<float>(value));
  } else {
    return static_cast<To>(value);
  }
}

/// Calls `body` with a value of the C++ type that `dtype` stands for.
template <class Body> decltype(auto) with_type(std::int64_t dtype, Body&& body) {
  switch (dtype) {
  case BH_F32:
    return body(float{});
  case BH_F16:
    return body(Half{});
  case BH_BF16:
    return body(BFloat{});
  case BH_F64:
    return body(double{});
  case BH_I32:
    return body(std::int32_t{});
  case BH_U8:
    return body(std::uint8_t{});
  default:
    throw Unsupported("element type " + std::to_string(dtype) + " is not known");
  }
}

inline bool is_half(std::int64_t dtype) { return dtype == BH_F16 || dtype == BH_BF16; }
inline bool is_real(std::int64_t dtype) { return dtype != BH_I32 && dtype != BH_U8; }

inline const char* dtype_name(std::int64_t dtype) {
  constexpr const char* names[] = {"fp32", "fp16", "bf16", "fp64", "int32", "uint8"};
  return dtype >= 0 && dtype <= BH_U8 ? names[dtype] : "unknown";
}

/// The value that storing `value` as `dtype` leaves.
inline double round_to(std::int64_t dtype, double value) {
  return with_type(dtype,
                   [&](auto zero) { return convert<double>(convert<decltype(zero)>(value)); });
}

constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

} // namespace bh
