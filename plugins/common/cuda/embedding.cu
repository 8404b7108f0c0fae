// A table's row for each token, and the table's gradient. One thread owns a pack of the result.
//
// The gradient uses no atomics. The positions are sorted by token, so that each row of the table
// finds its own and adds them in a fixed order. Where one token fills a whole chunk of that list,
// the chunk is summed beforehand, which spreads a frequent token over the GPU. Bound by the writing
// of the table.
#include "common/cuda/indexing.hpp"
#include "common/cuda/packs.cuh"
#include "common/divisor.hpp"

#include <bench_host/workspace.hpp>

#include <utility>

namespace bh::cuda {
namespace {

constexpr int first_run = 256;
constexpr int chunk_size = 32;

struct LookUp : Embedding {
  Divisor packs_per_row;
  const void* table;
  bh_dtype table_dtype;
  void* y;

  __device__ void operator()(std::int64_t pack) const {
    const auto [row, column] = packs_per_row.divide(static_cast<int>(pack));
    const std::int64_t token = tokens[row];
    store_floats(y, rows.dtype, pack,
                 token >= 0 && token < table_rows
                     ? load_floats(table, table_dtype, token * packs_per_row.value() + column)
                     : Floats{});
  }
};

/// A token above its position, so that no two are equal.
using Key = std::uint64_t;

__device__ Key key_of(std::uint32_t token, std::int64_t position) {
  return Key{token} << 32 | static_cast<Key>(position);
}

__device__ int count_below(const Key* sorted, std::int64_t count, Key key) {
  std::int64_t low = 0;
  while (low < count) {
    const std::int64_t middle = (low + count) / 2;
    if (sorted[middle] < key) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return static_cast<int>(low);
}

/// Each key counts the smaller ones of its run.
struct SortRuns : Embedding {
  Key* sorted;

  __device__ void operator()(std::int64_t i) const {
    const std::int64_t first = i / first_run * first_run;
    const auto count = static_cast<int>(min(std::int64_t{first_run}, rows.count - first));
    const Key own = key_of(tokens[i], i);
    int rank = 0;
#pragma unroll 16
    for (int other = 0; other < count; ++other) {
      rank += key_of(tokens[first + other], first + other) < own ? 1 : 0;
    }
    sorted[first + rank] = own;
  }
};

/// Each key counts the smaller ones of the run that is paired with its own.
struct MergeRuns {
  std::int64_t count;
  std::int64_t run; ///< A power of two.
  const Key* from;
  Key* to;

  __device__ void operator()(std::int64_t i) const {
    const std::int64_t other = min((i ^ run) & -run, count);
    to[(i & ~run) + count_below(from + other, min(run, count - other), from[i])] = from[i];
  }
};

/// Where each row's keys start. The table's rows of padding have none.
struct FindStarts : Embedding {
  const Key* sorted;
  int* starts;

  __device__ void operator()(std::int64_t row) const {
    const auto token = static_cast<std::uint32_t>(min(row, table_rows));
    starts[row] = count_below(sorted, rows.count, key_of(token, 0));
  }
};

template <class T> struct SortedRows {
  Divisor packs_per_row;
  const void* dy;
  const Key* sorted;
  Floats* chunk_sums;

  __device__ Floats sum(int begin, int end, int column) const {
    Floats total{};
#pragma unroll 4
    for (int i = begin; i < end; ++i) {
      const std::int64_t position = static_cast<std::uint32_t>(sorted[i]);
      total =
          total + convert_pack<float>(load_pack<T>(dy, position * packs_per_row.value() + column));
    }
    return total;
  }
};

template <class T> struct SumChunks : SortedRows<T> {
  __device__ void operator()(std::int64_t pack) const {
    const auto [chunk, column] = this->packs_per_row.divide(static_cast<int>(pack));
    const int first = chunk * chunk_size;
    if (this->sorted[first] >> 32 == this->sorted[first + chunk_size - 1] >> 32) {
      this->chunk_sums[pack] = this->sum(first, first + chunk_size, column);
    }
  }
};

template <class T> struct SumTableRows : SortedRows<T> {
  const int* starts;
  Typed addend;
  Destination to;

  __device__ void operator()(std::int64_t pack) const {
    const auto [row, column] = this->packs_per_row.divide(static_cast<int>(pack));
    const int begin = starts[row];
    const int end = starts[row + 1];
    if (begin == end && to.add && addend.data == nullptr) {
      return;
    }
    const int head_end = begin + min(-begin & (chunk_size - 1), end - begin);
    const int tail_begin = max(end / chunk_size * chunk_size, head_end);
    Floats total = this->sum(begin, head_end, column);
#pragma unroll 4
    for (int chunk = head_end / chunk_size; chunk < tail_begin / chunk_size; ++chunk) {
      total =
          total + load_pack<float>(this->chunk_sums, chunk * this->packs_per_row.value() + column);
    }
    total = total + this->sum(tail_begin, end, column) +
            RawPack::load(addend, pack).floats(addend.dtype);
    if (to.add) {
      total = total + load_floats(to.data, to.dtype, pack);
    }
    if (!all_finite(store_floats(to.data, to.dtype, pack, total)) && to.overflow != nullptr) {
      *to.overflow = 1;
    }
  }
};

/// Offsets in the scratch memory, which begins with the keys.
struct ScratchLayout {
  explicit ScratchLayout(const Embedding& args)
      : chunk_packs(args.rows.count / chunk_size * args.rows.packs_per_row()),
        spare_keys(aligned(args.rows.count * sizeof(Key))), starts(2 * spare_keys),
        chunk_sums(starts + aligned((padded(args.table_rows) + 1) * sizeof(int))),
        end(chunk_sums + chunk_packs * sizeof(Floats)) {}

  std::int64_t chunk_packs;
  std::uint64_t spare_keys;
  std::uint64_t starts;
  std::uint64_t chunk_sums;
  std::uint64_t end;
};

/// Returns the one of the two arrays that holds the result.
const Key* sort_tokens(const Embedding& args, Key* keys, Key* spare, cudaStream_t stream) {
  const std::int64_t count = args.rows.count;
  launch_flat(count, stream, SortRuns{args, keys});
  for (std::int64_t run = first_run; run < count; run *= 2) {
    launch_flat(count, stream, MergeRuns{count, run, keys, spare});
    std::swap(keys, spare);
  }
  return keys;
}

} // namespace

void embedding(const Embedding& args, const void* table, bh_dtype table_dtype, void* y,
               cudaStream_t stream) {
  const Divisor packs_per_row(static_cast<int>(args.rows.packs_per_row()));
  launch_flat(args.rows.packs(), stream, LookUp{args, packs_per_row, table, table_dtype, y});
}

void embedding_backward(const Embedding& args, const void* dy, const Typed& addend,
                        const Destination& dtable, void* scratch, cudaStream_t stream) {
  const ScratchLayout layout(args);
  auto* const bytes = static_cast<char*>(scratch);
  const Key* sorted = sort_tokens(args, static_cast<Key*>(scratch),
                                  reinterpret_cast<Key*>(bytes + layout.spare_keys), stream);
  auto* starts = reinterpret_cast<int*>(bytes + layout.starts);
  const std::int64_t table_rows = padded(args.table_rows);
  launch_flat(table_rows + 1, stream, FindStarts{args, sorted, starts});
  with_gpu_type(args.rows.dtype, [&](auto zero) {
    using T = decltype(zero);
    const std::int64_t packs_per_row = args.rows.packs_per_row();
    const SortedRows<T> rows{Divisor(static_cast<int>(packs_per_row)), dy, sorted,
                             reinterpret_cast<Floats*>(bytes + layout.chunk_sums)};
    launch_flat(layout.chunk_packs, stream, SumChunks<T>{rows});
    launch_flat(table_rows * packs_per_row, stream, SumTableRows<T>{rows, starts, addend, dtable});
  });
}

std::uint64_t embedding_scratch_bytes(const Embedding& args) { return ScratchLayout(args).end; }

} // namespace bh::cuda
