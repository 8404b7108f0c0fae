// c(i, j) += sum over k of a(i, k) * b(k, j), one tile at a time. The matrices are functions that
// return references, and c's rows are contiguous. Each sum's order is fixed by tile_depth alone.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>

namespace bh::reference {

/// A block of c stays in 12 of AVX2's 16 registers, while a and b stream past it.
inline constexpr std::int64_t block_rows = 6;
inline constexpr std::int64_t block_columns = 8;
/// A tile's packed operands stay in the second-level cache.
inline constexpr std::int64_t tile_rows = 44 * block_rows;
inline constexpr std::int64_t tile_columns = 8 * block_columns;
inline constexpr std::int64_t tile_depth = 128;

struct ProductSize {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
};

/// Up to block_rows rows of a and of c.
struct RowBlock {
  const double* a[block_rows]; ///< All must be readable, even beyond the block's size.
  std::int64_t a_step;         ///< From one k to the next.
  double* c[block_rows];
};

/// A matrix of k by j, as strips of `Width` columns that are each contiguous. The spare row keeps
/// the strips in different sets of the cache.
template <std::int64_t Width> using Strip = double[tile_depth + 1][Width];

/// c += a * b, within `size`.
void multiply(const RowBlock& block, const Strip<block_columns>* b, const ProductSize& size);

/// Copies matrix(k, j) in the order that it lies in memory. The rest of the last strip keeps what
/// it held, which reaches no result.
template <std::int64_t Width, class Matrix>
void pack(Matrix matrix, std::int64_t depth, std::int64_t columns, Strip<Width>* strips) {
  const std::int64_t step = columns > 1 ? &matrix(0, 1) - &matrix(0, 0) : 1;
  const std::int64_t whole = columns / Width;
  if (step == 1) {
    for (std::int64_t k = 0; k < depth; ++k) {
      for (std::int64_t strip = 0; strip < whole; ++strip) {
        std::memcpy(strips[strip][k], &matrix(k, strip * Width), Width * sizeof(double));
      }
    }
  } else {
    for (std::int64_t strip = 0; strip < whole; ++strip) {
      for (std::int64_t k = 0; k < depth; ++k) {
        for (std::int64_t j = 0; j < Width; ++j) {
          strips[strip][k][j] = matrix(k, strip * Width + j);
        }
      }
    }
  }
  for (std::int64_t j = whole * Width; j < columns; ++j) {
    for (std::int64_t k = 0; k < depth; ++k) {
      strips[whole][k][j % Width] = matrix(k, j);
    }
  }
}

struct PackedTile {
  alignas(64) Strip<block_rows> a[tile_rows / block_rows];
  alignas(64) Strip<block_columns> b[tile_columns / block_columns];
};

/// How a's rows are read. In place, they must be contiguous.
enum class Rows : std::uint8_t { in_place, packed };

/// Adds the tile of the product that starts at (row, column) to c.
template <Rows ARows, class A, class B, class C>
void add_tile_product(const ProductSize& size, std::int64_t row, std::int64_t column, A a, B b,
                      C c) {
  thread_local const auto storage = std::make_unique<PackedTile>();
  PackedTile& packed = *storage;
  const std::int64_t rows = std::min(tile_rows, size.rows - row);
  const std::int64_t columns = std::min(tile_columns, size.columns - column);
  for (std::int64_t first = 0; first < size.depth; first += tile_depth) {
    const std::int64_t depth = std::min(tile_depth, size.depth - first);
    pack([&](auto k, auto j) -> double& { return b(first + k, column + j); }, depth, columns,
         packed.b);
    if constexpr (ARows == Rows::packed) {
      pack([&](auto k, auto i) -> double& { return a(row + i, first + k); }, depth, rows, packed.a);
    }
    for (std::int64_t top = 0; top < rows; top += block_rows) {
      RowBlock block{{}, ARows == Rows::packed ? block_rows : 1, {}};
      for (std::int64_t i = 0; i < block_rows; ++i) {
        const std::int64_t own = row + std::min(top + i, rows - 1);
        block.a[i] = ARows == Rows::packed ? &packed.a[top / block_rows][0][i] : &a(own, first);
        block.c[i] = &c(own, column);
      }
      multiply(block, packed.b, {std::min(block_rows, rows - top), columns, depth});
    }
  }
}

} // namespace bh::reference
