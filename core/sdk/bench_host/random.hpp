// Counter-based random numbers: a pure function of (key, counter), alike on every device.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define BH_HOST_DEVICE __host__ __device__
#else
#define BH_HOST_DEVICE
#endif

namespace bh {

/// The finaliser of SplitMix64 (Steele, Lea and Flood, 2014).
BH_HOST_DEVICE inline std::uint64_t mix(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL;
  return x ^ (x >> 31);
}

/// 64 random bits, which also serve as the key of a further stream.
BH_HOST_DEVICE inline std::uint64_t random_bits(std::uint64_t key, std::uint64_t counter) {
  return mix(mix(key + 0x9E3779B97F4A7C15ULL) + (counter + 1) * 0x9E3779B97F4A7C15ULL);
}

/// Uniform in [-1, 1).
BH_HOST_DEVICE inline double random_signed(std::uint64_t key, std::uint64_t counter) {
  return static_cast<double>(random_bits(key, counter) >> 11) * 0x1p-52 - 1.0;
}

/// The key of the stream that belongs to `name`.
inline std::uint64_t random_key(std::uint64_t seed, const char* name) {
  for (; *name != '\0'; ++name) {
    seed = random_bits(seed, static_cast<unsigned char>(*name));
  }
  return seed;
}

} // namespace bh
