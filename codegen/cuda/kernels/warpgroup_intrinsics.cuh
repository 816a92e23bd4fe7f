// The inline PTX of sm_90a's warpgroups: four warps that multiply together, asynchronously,
// straight from shared memory. Tests swap this file for one that runs on a CPU.
#pragma once

#include "intrinsics.cuh"

namespace ingot {

/// Shows this thread's writes to shared memory to the tensor cores, after the next barrier.
INGOT_INLINE void publish_to_warpgroups() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

INGOT_INLINE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INGOT_INLINE void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int kPending>
INGOT_INLINE void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

/// Keeps the compiler from moving a use of `sum` across the waits around it.
INGOT_INLINE void pin(Float4& sum) {
  asm volatile("" : "+f"(sum.at[0]), "+f"(sum.at[1]), "+f"(sum.at[2]), "+f"(sum.at[3])::"memory");
}

/// Describes swizzled rows of `kRowBytes` that start at `offset`.
template <int kRowBytes>
INGOT_INLINE uint64 describe_matrix(unsigned offset) {
  constexpr uint64 kSwizzle = kRowBytes == 128 ? 1 : 2;
  constexpr uint64 kEightRows = 8 * kRowBytes / 16;
  return kSwizzle << 62 | kEightRows << 32 | 1U << 16 | (shared_address(offset) & 0x3FFFFU) / 16;
}

#define INGOT_BIND_TILE(i) "+f"(c[i].at[0]), "+f"(c[i].at[1]), "+f"(c[i].at[2]), "+f"(c[i].at[3])
#define INGOT_BIND_GROUP(i) \
  INGOT_BIND_TILE(i), INGOT_BIND_TILE(i + 1), INGOT_BIND_TILE(i + 2), INGOT_BIND_TILE(i + 3)
#define INGOT_SUMS_32 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define INGOT_SUMS_64 \
  INGOT_SUMS_32 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define INGOT_SUMS_96 \
  INGOT_SUMS_64 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define INGOT_SUMS_128 \
  INGOT_SUMS_96 ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define INGOT_SUMS_160                                                                \
  INGOT_SUMS_128                                                                      \
      ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, " \
      "%79"
#define INGOT_SUMS_192                                                                \
  INGOT_SUMS_160                                                                      \
      ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, " \
      "%95"
#define INGOT_SUMS_224                                                                       \
  INGOT_SUMS_192                                                                             \
  ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, " \
  "%111"
#define INGOT_SUMS_256                                                                     \
  INGOT_SUMS_224                                                                           \
  ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, " \
  "%126, %127"
#define INGOT_BIND_32 INGOT_BIND_GROUP(0)
#define INGOT_BIND_64 INGOT_BIND_32, INGOT_BIND_GROUP(4)
#define INGOT_BIND_96 INGOT_BIND_64, INGOT_BIND_GROUP(8)
#define INGOT_BIND_128 INGOT_BIND_96, INGOT_BIND_GROUP(12)
#define INGOT_BIND_160 INGOT_BIND_128, INGOT_BIND_GROUP(16)
#define INGOT_BIND_192 INGOT_BIND_160, INGOT_BIND_GROUP(20)
#define INGOT_BIND_224 INGOT_BIND_192, INGOT_BIND_GROUP(24)
#define INGOT_BIND_256 INGOT_BIND_224, INGOT_BIND_GROUP(28)

#define INGOT_WGMMA_OF(n, types, operands)                                                 \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." types " {" INGOT_SUMS_##n \
               "}, " operands ", 1, 1, 1, 0, 0;"                                           \
               : INGOT_BIND_##n                                                            \
               : "l"(a), "l"(b))
#define INGOT_WGMMA(n, operands)                                                             \
  if constexpr (kTiles * 8 == n && kIsSame<T, half>) INGOT_WGMMA_OF(n, "f16.f16", operands); \
  if constexpr (kTiles * 8 == n && kIsSame<T, bfloat16>) INGOT_WGMMA_OF(n, "bf16.bf16", operands);

/// Starts c += a bᵀ, for 64 rows and 32 bytes of K. Each warp has 16 of the rows.
template <class T, int kTiles>
INGOT_INLINE void warpgroup_mma(Float4 (&c)[kTiles], uint64 a, uint64 b) {
  INGOT_WGMMA(32, "%16, %17")
  INGOT_WGMMA(64, "%32, %33")
  INGOT_WGMMA(96, "%48, %49")
  INGOT_WGMMA(128, "%64, %65")
  INGOT_WGMMA(160, "%80, %81")
  INGOT_WGMMA(192, "%96, %97")
  INGOT_WGMMA(224, "%112, %113")
  INGOT_WGMMA(256, "%128, %129")
}

}  // namespace ingot
