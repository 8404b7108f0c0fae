#include "common/cpu/half_arrays.hpp"

#include <algorithm>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace bh::cpu {
namespace {

#ifdef __x86_64__
__attribute__((target("avx,f16c"))) void convert_eights(const Half* from, float* to,
                                                        std::int64_t count) {
  for (std::int64_t i = 0; i < count; i += 8) {
    const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i));
    _mm256_storeu_ps(to + i, _mm256_cvtph_ps(halves));
  }
}

__attribute__((target("avx,f16c"))) void convert_eights(const float* from, Half* to,
                                                        std::int64_t count) {
  for (std::int64_t i = 0; i < count; i += 8) {
    const __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i), halves);
  }
}
#endif

template <class From, class To> void convert_array(const From* from, To* to, std::int64_t count) {
  constexpr std::int64_t chunk = 16384;
#pragma omp parallel for if (count > chunk)
  for (std::int64_t begin = 0; begin < count; begin += chunk) {
    const std::int64_t end = std::min(begin + chunk, count);
    std::int64_t next = begin;
#ifdef __x86_64__
    if (__builtin_cpu_supports("f16c")) {
      next += (end - begin) / 8 * 8;
      convert_eights(from + begin, to + begin, next - begin);
    }
#endif
    for (; next < end; ++next) {
      to[next] = convert<To>(from[next]);
    }
  }
}

} // namespace

void widen(const Half* from, float* to, std::int64_t count) { convert_array(from, to, count); }
void narrow(const float* from, Half* to, std::int64_t count) { convert_array(from, to, count); }

} // namespace bh::cpu
