// Whole arrays to and from fp16, with the CPU's own instructions where it has them.
#pragma once

#include <bench_host/numeric.hpp>

namespace bh::cpu {

void widen(const Half* from, float* to, std::int64_t count);
void narrow(const float* from, Half* to, std::int64_t count);

} // namespace bh::cpu
