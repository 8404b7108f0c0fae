#include "backends/reference/tile_product.hpp"

namespace bh::reference {
namespace {

// clang lowers an alignment only when the attribute stands at the name.
using Four __attribute__((aligned(8), may_alias)) = double __attribute__((vector_size(32)));
static_assert(alignof(Four) == alignof(double));
constexpr std::int64_t block_fours = block_columns / 4;

} // namespace

#if defined(__x86_64__) && !defined(__clang__)
__attribute__((target_clones("fma", "default")))
#endif
void multiply(const RowBlock& block, const Strip<block_columns>* b, const ProductSize& size) {
  for (std::int64_t column = 0; column < size.columns; column += block_columns, ++b) {
    Four sums[block_rows][block_fours] = {};
    for (std::int64_t k = 0; k < size.depth; ++k) {
      for (std::int64_t i = 0; i < block_rows; ++i) {
        for (std::int64_t j = 0; j < block_fours; ++j) {
          sums[i][j] += block.a[i][k * block.a_step] * reinterpret_cast<const Four*>((*b)[k])[j];
        }
      }
    }
#pragma GCC unroll 6
    for (std::int64_t i = 0; i < block_rows; ++i) {
#pragma GCC unroll 2
      for (std::int64_t j = 0; j < block_fours; ++j) {
        const std::int64_t first = column + 4 * j;
        const std::int64_t count = i < size.rows ? size.columns - first : 0;
        const Four sum = sums[i][j];
        if (count >= 4) {
          *reinterpret_cast<Four*>(block.c[i] + first) += sum;
        }
        for (std::int64_t e = 0; count < 4 && e < count; ++e) {
          block.c[i][first + e] += sum[e];
        }
      }
    }
  }
}

} // namespace bh::reference
