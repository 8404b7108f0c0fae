#include "reference/tile_product.hpp"

namespace bh::reference {

#if defined(__x86_64__) && !defined(__clang__)
__attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#endif
void multiply(Tiles& tiles, std::int64_t depth) {
  // A row of c stays in registers while the rows of b stream past it.
  for (std::int64_t i = 0; i < tile_size; ++i) {
    double row[tile_size];
    std::copy_n(tiles.c[i], tile_size, row);
    for (std::int64_t k = 0; k < depth; ++k) {
#pragma GCC unroll 64
      for (std::int64_t j = 0; j < tile_size; ++j) {
        row[j] += tiles.a[i][k] * tiles.b[k][j];
      }
    }
    std::copy_n(row, tile_size, tiles.c[i]);
  }
}

} // namespace bh::reference
