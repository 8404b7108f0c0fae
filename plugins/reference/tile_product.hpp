// c(i, j) += sum over k of a(i, k) * b(k, j), one tile at a time. The operands are copied into
// small arrays first, which is all that a plain triple loop needs to run from cache.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

namespace bh::reference {

inline constexpr std::int64_t tile_size = 64;

/// Rows are 8 values longer than a tile, or a column would fall into a few sets of the cache.
struct Tiles {
  alignas(64) double a[tile_size][tile_size + 8];
  alignas(64) double b[tile_size][tile_size + 8];
  alignas(64) double c[tile_size][tile_size + 8];
};

struct ProductSize {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
};

/// c += a * b, within `size`. Outside it, c is left holding anything.
void multiply(Tiles& tiles, const ProductSize& size);

/// Adds the tile of the product that starts at (row, column) to c.
template <class A, class B, class C>
void add_tile_product(const ProductSize& size, std::int64_t row, std::int64_t column, A a, B b,
                      C c) {
  thread_local const auto storage = std::make_unique<Tiles>();
  Tiles& tiles = *storage;
  const std::int64_t rows = std::min(tile_size, size.rows - row);
  const std::int64_t columns = std::min(tile_size, size.columns - column);
  for (std::int64_t i = 0; i < rows; ++i) {
    std::fill_n(tiles.c[i], columns, 0.0);
  }
  for (std::int64_t first = 0; first < size.depth; first += tile_size) {
    const std::int64_t depth = std::min(tile_size, size.depth - first);
    for (std::int64_t i = 0; i < rows; ++i) {
      for (std::int64_t k = 0; k < depth; ++k) {
        tiles.a[i][k] = a(row + i, first + k);
      }
    }
    for (std::int64_t k = 0; k < depth; ++k) {
      for (std::int64_t j = 0; j < columns; ++j) {
        tiles.b[k][j] = b(first + k, column + j);
      }
    }
    multiply(tiles, {rows, columns, depth});
  }
  for (std::int64_t i = 0; i < rows; ++i) {
    for (std::int64_t j = 0; j < columns; ++j) {
      c(row + i, column + j) += tiles.c[i][j];
    }
  }
}

/// The whole product, with its tiles in parallel.
template <class A, class B, class C> void add_product(const ProductSize& size, A a, B b, C c) {
#pragma omp parallel for collapse(2) schedule(dynamic)
  for (std::int64_t column = 0; column < size.columns; column += tile_size) {
    for (std::int64_t row = 0; row < size.rows; row += tile_size) {
      add_tile_product(size, row, column, a, b, c);
    }
  }
}

} // namespace bh::reference
