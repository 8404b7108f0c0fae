#include "reference/tile_product.hpp"

namespace bh::reference {
namespace {

// A block of c stays in vector registers while a and b stream past it.
using Four = double __attribute__((vector_size(32), may_alias));
constexpr std::int64_t block_rows = 4;
constexpr std::int64_t block_fours = 2;

} // namespace

#if defined(__x86_64__) && !defined(__clang__)
__attribute__((target_clones("arch=x86-64-v3", "default")))
#endif
void multiply(Tiles& tiles, const ProductSize& size) {
  for (std::int64_t row = 0; row < size.rows; row += block_rows) {
    for (std::int64_t column = 0; column < size.columns; column += 4 * block_fours) {
      Four sums[block_rows][block_fours] = {};
      for (std::int64_t k = 0; k < size.depth; ++k) {
        for (std::int64_t i = 0; i < block_rows; ++i) {
          for (std::int64_t j = 0; j < block_fours; ++j) {
            sums[i][j] += tiles.a[row + i][k] * reinterpret_cast<Four*>(&tiles.b[k][column])[j];
          }
        }
      }
      for (std::int64_t i = 0; i < block_rows; ++i) {
        for (std::int64_t j = 0; j < block_fours; ++j) {
          reinterpret_cast<Four*>(&tiles.c[row + i][column])[j] += sums[i][j];
        }
      }
    }
  }
}

} // namespace bh::reference
