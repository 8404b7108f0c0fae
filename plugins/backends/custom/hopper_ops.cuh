// Hopper's own instructions: barriers that count bytes, TMA loads, and wgmma.
#pragma once

#include "common/cuda/warp_ops.cuh"

#include <cuda.h>

namespace bh::custom {

using cuda::shared_address;

/// True for one thread of the warp. Under it, the compiler knows that no other thread can differ,
/// and so issues a TMA load with a few instructions instead of a loop.
__device__ inline bool elect_one() {
  unsigned elected = 0;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xFFFFFFFF; selp.u32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected != 0;
}

/// Lane 0's value. The compiler then knows that the warp agrees on it, and does not derive it anew.
__device__ inline unsigned warp_uniform(unsigned value) { return __shfl_sync(~0U, value, 0); }

/// An mbarrier, by its address in shared memory.
struct Barrier {
  static constexpr unsigned bytes = 8;

  unsigned address;

  __device__ void init(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals)
                 : "memory");
  }

  __device__ void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
  }

  /// The phase then ends once that many bytes have landed.
  __device__ void arrive_expect_tx(int count) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(count)
                 : "memory");
  }

  /// Until the phase of that parity has ended. A new barrier lets parity 1 pass.
  __device__ void wait(unsigned parity) const {
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; "
                 "@!p bra again; }" ::"r"(address),
                 "r"(parity)
                 : "memory");
  }

  /// Until the first phase has ended, in which other blocks of the cluster stored here.
  __device__ void wait_for_cluster() const {
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 "
                 "p, [%0], 0; @!p bra again; }" ::"r"(address)
                 : "memory");
  }
};

/// For all threads of a cluster. Its blocks then see each other's new mbarriers.
__device__ inline void cluster_barrier() {
  asm volatile("fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed; "
               "barrier.cluster.wait;" ::
                   : "memory");
}

/// The same shared address in the cluster's block of that rank.
__device__ inline unsigned in_block(unsigned address, int rank) {
  unsigned mapped = 0;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(address), "r"(rank));
  return mapped;
}

/// A shared address without the rank of its block, for which wgmma's descriptors have no room.
__device__ inline unsigned without_rank(unsigned address) { return address & 0x3FFFF; }

/// Stores four floats in another block, whose barrier counts their bytes.
__device__ inline void store_async(unsigned to, const float* quad, const Barrier& barrier) {
  asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], "
               "{%2, %3, %4, %5}, [%1];" ::"r"(to),
               "r"(barrier.address), "f"(quad[0]), "f"(quad[1]), "f"(quad[2]), "f"(quad[3])
               : "memory");
}

/// Makes this thread's writes to shared memory visible to TMA and wgmma, if a barrier follows.
__device__ inline void fence_async_proxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ inline void prefetch_map(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

/// Both are multiples of 16. Harmless at any time: L2 is coherent.
__device__ inline void prefetch_run_to_l2(const void* start, int bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(start), "r"(bytes));
}

/// Loads the box at `at`, innermost coordinate first, to a shared address. Out of bounds is zero.
__device__ inline void tma_load_tiled(unsigned to, const CUtensorMap& map, const int3& at,
                                      const Barrier& barrier) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
               "[%0], [%1, {%3, %4, %5}], [%2];" ::"r"(to),
               "l"(&map), "r"(barrier.address), "r"(at.x), "r"(at.y), "r"(at.z)
               : "memory");
}

__device__ inline void tma_load_tiled_4d(unsigned to, const CUtensorMap& map, const int4& at,
                                         const Barrier& barrier) {
  asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes "
               "[%0], [%1, {%3, %4, %5, %6}], [%2];" ::"r"(to),
               "l"(&map), "r"(barrier.address), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w)
               : "memory");
}

/// Loads the pixel under `tap` for each window position from `at` (channel, w, h, n) on.
__device__ inline void tma_load_im2col(unsigned to, const CUtensorMap& map, const int4& at,
                                       const int2& tap, const Barrier& barrier) {
  asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes "
               "[%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::"r"(to),
               "l"(&map), "r"(barrier.address), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w),
               "h"(static_cast<std::uint16_t>(tap.x)), "h"(static_cast<std::uint16_t>(tap.y))
               : "memory");
}

/// Stores four matrices of 8 rows of 16 bytes. Lane 8i + j gives row j of matrix i.
__device__ inline void stmatrix(void* row, const uint4& from) {
  asm volatile(
      "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(shared_address(row)),
      "r"(from.x), "r"(from.y), "r"(from.z), "r"(from.w)
      : "memory");
}

__device__ inline unsigned load_shared(unsigned address) {
  unsigned bits = 0;
  asm volatile("ld.shared.b32 %0, [%1];" : "=r"(bits) : "r"(address) : "memory");
  return bits;
}

__device__ inline float4 load_shared_quad(unsigned address) {
  float4 quad;
  asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(quad.x), "=f"(quad.y), "=f"(quad.z), "=f"(quad.w)
               : "r"(address)
               : "memory");
  return quad;
}

template <class T> __device__ cuda::Pack<T> load_shared_pack(unsigned address) {
  cuda::Pack<T> pack;
  asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(pack.words[0]), "=r"(pack.words[1]), "=r"(pack.words[2]), "=r"(pack.words[3])
               : "r"(address)
               : "memory");
  return pack;
}

/// Orders the accumulators' other uses against wgmma, which the compiler cannot see through.
template <int Count> __device__ void fence_accumulators(float (&sums)[Count]) {
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    asm volatile("" : "+f"(sums[i])::"memory");
  }
}

__device__ inline void warpgroup_arrive() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

/// Must follow the last multiply with no branch in between, or the compiler adds one of its own.
__device__ inline void warpgroup_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// For all but the last `Pending` commits.
template <int Pending = 0> __device__ void warpgroup_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// wgmma names every accumulator. They are operands 2 and up, after the two descriptors.
#define BH_SUMS_4(i) "+f"(sums[i]), "+f"(sums[(i) + 1]), "+f"(sums[(i) + 2]), "+f"(sums[(i) + 3])
#define BH_SUMS_16(i) BH_SUMS_4(i), BH_SUMS_4((i) + 4), BH_SUMS_4((i) + 8), BH_SUMS_4((i) + 12)
#define BH_SUMS_32(i) BH_SUMS_16(i), BH_SUMS_16((i) + 16)
#define BH_NAMES_32                                                                                \
  "%2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, "                       \
  "%18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33"
#define BH_NAMES_64                                                                                \
  BH_NAMES_32 ", "                                                                                 \
              "%34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, "   \
              "%50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65"
#define BH_NAMES_96                                                                                \
  BH_NAMES_64 ", "                                                                                 \
              "%66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, "   \
              "%82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97"
#define BH_NAMES_128                                                                               \
  BH_NAMES_96 ", "                                                                                 \
              "%98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, " \
              "%112, %113, "                                                                       \
              "%114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, "     \
              "%127, %128, %129"
// Calls form(shape, the accumulators' names, the names of four more operands, the accumulators).
#define BH_BY_COUNT(form)                                                                          \
  if constexpr (Count == 8) {                                                                      \
    form("n16", "%2, %3, %4, %5, %6, %7, %8, %9", "%10, %11", "%12, %13", BH_SUMS_4(0),            \
         BH_SUMS_4(4));                                                                            \
  } else if constexpr (Count == 32) {                                                              \
    form("n64", BH_NAMES_32, "%34, %35", "%36, %37", BH_SUMS_32(0));                               \
  } else if constexpr (Count == 64) {                                                              \
    form("n128", BH_NAMES_64, "%66, %67", "%68, %69", BH_SUMS_32(0), BH_SUMS_32(32));              \
  } else if constexpr (Count == 96) {                                                              \
    form("n192", BH_NAMES_96, "%98, %99", "%100, %101", BH_SUMS_32(0), BH_SUMS_32(32),             \
         BH_SUMS_32(64));                                                                          \
  } else {                                                                                         \
    static_assert(Count == 128);                                                                   \
    form("n256", BH_NAMES_128, "%130, %131", "%132, %133", BH_SUMS_32(0), BH_SUMS_32(32),          \
         BH_SUMS_32(64), BH_SUMS_32(96));                                                          \
  }
#define BH_WGMMA(shape, types, names, rest)                                                        \
  "wgmma.mma_async.sync.aligned.m64" shape types " {" names "}, " rest ";"
#define BH_WGMMA_HALF(type, shape, names, majors, scales, ...)                                     \
  asm volatile(BH_WGMMA(shape, "k16.f32." type "." type, names, "%0, %1, " scales ", 1, " majors)  \
               : "+l"(a), "+l"(b), __VA_ARGS__                                                     \
               : "n"(int{MnMajorA}), "n"(int{MnMajorB}), "n"(int{Adds}), "n"(1))
#define BH_WGMMA_FP16(...) BH_WGMMA_HALF("f16", __VA_ARGS__)
#define BH_WGMMA_BF16(...) BH_WGMMA_HALF("bf16", __VA_ARGS__)
#define BH_WGMMA_TF32(shape, names, unused, unused_too, ...)                                       \
  asm volatile(BH_WGMMA(shape, "k8.f32.tf32.tf32", names, "%0, %1, 1, 1, 1")                       \
               : "+l"(a), "+l"(b), __VA_ARGS__)
#define BH_WGMMA_TF32_FRAGMENT(shape, names, low, high, ...)                                       \
  asm volatile(BH_WGMMA(shape, "k8.f32.tf32.tf32", names, "{" low ", " high "}, %1, 1, 1, 1")      \
               : "+l"(unused), "+l"(b), __VA_ARGS__                                                \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]))
#define BH_WGMMA_HALF_FRAGMENT(type, shape, names, low, high, ...)                                 \
  asm volatile(                                                                                    \
      BH_WGMMA(shape, "k16.f32." type "." type, names, "{" low ", " high "}, %1, 1, 1, 1, 1")      \
      : "+l"(unused), "+l"(b), __VA_ARGS__                                                         \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]))
#define BH_WGMMA_FP16_FRAGMENT(...) BH_WGMMA_HALF_FRAGMENT("f16", __VA_ARGS__)
#define BH_WGMMA_BF16_FRAGMENT(...) BH_WGMMA_HALF_FRAGMENT("bf16", __VA_ARGS__)

/// Starts sums (64 x 2 * Count) += a times b, over 32 bytes of terms. An operand is `MnMajor` if
/// its lines in shared memory run along M or N instead of K. float stands for tf32.
/// Unless it `Adds`, it overwrites the sums.
template <class T, bool MnMajorA, bool MnMajorB, bool Adds = true, int Count>
__device__ void wgmma(float (&sums)[Count], std::uint64_t a, std::uint64_t b) {
  if constexpr (std::is_same_v<T, __half>) {
    BH_BY_COUNT(BH_WGMMA_FP16)
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    BH_BY_COUNT(BH_WGMMA_BF16)
  } else {
    static_assert(!MnMajorA && !MnMajorB && Adds);
    BH_BY_COUNT(BH_WGMMA_TF32)
  }
}

/// The same with each warp's 16 rows of a in registers, as mma.sync takes them. b is K-major in
/// tf32, and MN-major in the half types.
template <class T = float, int Count>
__device__ void wgmma(float (&sums)[Count], const unsigned (&a)[4], std::uint64_t b) {
  std::uint64_t unused = 0;
  if constexpr (std::is_same_v<T, __half>) {
    BH_BY_COUNT(BH_WGMMA_FP16_FRAGMENT)
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    BH_BY_COUNT(BH_WGMMA_BF16_FRAGMENT)
  } else {
    BH_BY_COUNT(BH_WGMMA_TF32_FRAGMENT)
  }
}

} // namespace bh::custom
