// Instructions of the tiled kernels: barriers, copies to shared memory, and mma.sync.
#pragma once

#include "common/cuda/elements.cuh"

// Built for older cards too, where the kernels that need sm_80 are empty and never launched.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#define BH_HAS_MMA 0
#else
#define BH_HAS_MMA 1
#endif

namespace bh::cuda {

__device__ inline char* dynamic_shared() {
  extern __shared__ uint4 memory[];
  return reinterpret_cast<char*>(memory);
}

__device__ inline unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// A barrier among the block's first `Threads` threads.
template <int Threads> __device__ void named_barrier() {
  asm volatile("bar.sync 1, %0;" ::"n"(Threads) : "memory");
}

/// Starts to copy 16 bytes, or zeros if not `valid`. `from` is not read then.
__device__ inline void cp_async_16(void* to, const void* from, bool valid) {
#if BH_HAS_MMA
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
               "r"(valid ? 16 : 0)
               : "memory");
#else
  *static_cast<uint4*>(to) = valid ? *static_cast<const uint4*>(from) : uint4{};
#endif
}

/// The same for 8 bytes.
__device__ inline void cp_async_8(void* to, const void* from, bool valid) {
#if BH_HAS_MMA
  asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(shared_address(to)), "l"(from),
               "r"(valid ? 8 : 0)
               : "memory");
#else
  *static_cast<uint2*>(to) = valid ? *static_cast<const uint2*>(from) : uint2{};
#endif
}

__device__ inline void cp_async_commit() {
#if BH_HAS_MMA
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits for all but the last `Pending` commits of this thread.
template <int Pending> __device__ void cp_async_wait() {
#if BH_HAS_MMA
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}

/// Loads `Count` matrices of 8 rows of 16 bytes. Lane 8i + j gives row j of matrix i.
template <bool Transposed, int Count>
__device__ void ldmatrix(unsigned (&to)[Count], const void* row) {
  const unsigned address = shared_address(row);
#define BH_LOAD_MATRICES(mode)                                                                     \
  if constexpr (Count == 4) {                                                                      \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" mode ".shared.b16 {%0, %1, %2, %3}, [%4];"        \
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])                              \
                 : "r"(address)                                                                    \
                 : "memory");                                                                      \
  } else {                                                                                         \
    asm volatile("ldmatrix.sync.aligned.m8n8.x2" mode ".shared.b16 {%0, %1}, [%2];"                \
                 : "=r"(to[0]), "=r"(to[1])                                                        \
                 : "r"(address)                                                                    \
                 : "memory");                                                                      \
  }
  if constexpr (Transposed) {
    BH_LOAD_MATRICES(".trans")
  } else {
    BH_LOAD_MATRICES("")
  }
#undef BH_LOAD_MATRICES
}

/// The tensor cores would otherwise truncate, which biases every product.
__device__ inline unsigned round_to_tf32(unsigned bits) {
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
  return bits;
}

/// sums (16x8) += a (16 rows of 32 bytes) times b (8 rows of 32 bytes). float stands for tf32.
template <class T>
__device__ void mma_sync(float (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
#define BH_MMA(shape, type)                                                                        \
  asm("mma.sync.aligned." shape ".row.col.f32." type "." type ".f32 "                              \
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                            \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                                 \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (std::is_same_v<T, float>) {
    BH_MMA("m16n8k8", "tf32");
  } else if constexpr (std::is_same_v<T, __half>) {
    BH_MMA("m16n8k16", "f16");
  } else {
    BH_MMA("m16n8k16", "bf16");
  }
#undef BH_MMA
}

} // namespace bh::cuda
