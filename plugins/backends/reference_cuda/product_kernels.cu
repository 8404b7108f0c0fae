#include "backends/reference_cuda/product_kernels.hpp"

#include "backends/reference_cuda/tiled_product.cuh"

namespace bh::reference_cuda {
namespace {

using Narrow = Tiling<16, 32, 16>;
using Wide = Tiling<64, 64, 32>; // Two blocks fit an H100's SM, and one gathers as one multiplies.
static_assert(sizeof(Wide::Shared) <= std::size_t{64} << 10, "it must fit on sm_75");

/// False if the GPU has too little shared memory.
template <class T> bool reserve_shared_memory() {
  const cudaError_t status =
      cudaFuncSetAttribute(tiled_product_kernel<T>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                           sizeof(typename T::Shared));
  cudaGetLastError();
  return status == cudaSuccess;
}

/// The columns of a block's tile, or 0 for the direct kernel.
int tile_columns(const Product& p) {
  if (p.groups > 1 && p.columns < 4) {
    return 0;
  }
  return p.columns <= 2 * std::int64_t{Narrow::columns} ? Narrow::columns : Wide::columns;
}

/// The blocks of one part.
std::int64_t count_blocks(const Product& p) {
  const int columns = tile_columns(p);
  return columns == 0 ? ceil_div(p.results(), block_threads)
                      : ceil_div(p.rows, tile_rows) * ceil_div(p.columns, columns) * p.groups;
}

template <class T> void launch_tiled(const Product& p, cudaStream_t stream) {
  const dim3 blocks(count_blocks(p), p.parts);
  tiled_product_kernel<T><<<blocks, T::threads, sizeof(typename T::Shared), stream>>>(p);
  check_launch();
}

// For groups too narrow for a tile: a thread makes one element of one part, and its neighbours
// take the next channels. Bound by index arithmetic.
void launch_direct(const Product& p, cudaStream_t stream) {
  const IndexDivisor rows(p.rows);
  const IndexDivisor columns(p.columns);
  for_each(stream, {p.parts * p.rows, p.groups * p.columns}, [=] __device__(Element at) {
    const auto [part, i] = rows.divide(at.pixel);
    const auto [group, j] = columns.divide(at.c);
    const Place row = p.a_row(i);
    double sum = 0;
    for (std::int64_t k = part * p.part_depth; k < p.part_end(part); ++k) {
      if (const Place column = p.a_column(k); p.patches.inside(row, column)) {
        sum += p.a_of(group)[row.offset + column.offset] * *p.b_at(group, k, j);
      }
    }
    p.store(part, group, i, j, sum);
  });
}

void add_parts(const Product& p, double* result, cudaStream_t stream) {
  const std::int64_t count = p.results();
  const std::int64_t parts = p.parts;
  const double* partial = p.c;
  for_each(stream, {1, count}, [=] __device__(Element at) {
    double sum = 0;
#pragma unroll 8
    for (std::int64_t part = 0; part < parts; ++part) {
      sum += partial[part * count + at.i];
    }
    result[at.i] = sum;
  });
}

} // namespace

void load_product_kernels() {
  if (!reserve_shared_memory<Wide>() || !reserve_shared_memory<Narrow>()) {
    throw Unsupported("there is no usable GPU: this one has too little shared memory");
  }
}

void split_product(Product& p) {
  // Short parts are worth their extra sum only to fill the card. Long ones also even out its waves.
  const std::int64_t blocks = count_blocks(p);
  const std::int64_t filling = tile_columns(p) == Wide::columns ? full_grid / 2 : full_grid;
  const std::int64_t parts = std::max({std::int64_t{1}, std::min(filling / blocks, p.depth / 256),
                                       std::min(2 * full_grid / blocks, p.depth / 2048)});
  p.part_depth = ceil_div(p.depth, parts * tile_depth) * tile_depth;
  p.parts = ceil_div(p.depth, p.part_depth);
}

void launch_product(Product p, double* scratch, cudaStream_t stream) {
  double* result = p.c;
  p.c = p.parts > 1 ? scratch : result;
  switch (tile_columns(p)) {
  case Narrow::columns:
    launch_tiled<Narrow>(p, stream);
    break;
  case Wide::columns:
    launch_tiled<Wide>(p, stream);
    break;
  default:
    launch_direct(p, stream);
  }
  if (p.parts > 1) {
    add_parts(p, result, stream);
  }
}

} // namespace bh::reference_cuda
