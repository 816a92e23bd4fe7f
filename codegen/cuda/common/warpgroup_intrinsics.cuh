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

/// Keeps the compiler from moving a use of the sums across the waits around them.
template <int kTiles>
INGOT_INLINE void pin(Float4 (&sums)[kTiles]) {
#pragma unroll
  for (int i = 0; i < 4 * kTiles; ++i) asm volatile("" : "+f"(sums[i / 4].at[i % 4])::"memory");
}

template <int kTiles>
INGOT_INLINE void pin(Int4 (&sums)[kTiles]) {
#pragma unroll
  for (int i = 0; i < 4 * kTiles; ++i) asm volatile("" : "+r"(sums[i / 4].at[i % 4])::"memory");
}

/// The shuffle tells the compiler that lanes agree, so descriptors can stay in uniform registers.
INGOT_INLINE unsigned warpgroup_index() { return __shfl_sync(~0U, thread_index() / 128, 0); }
INGOT_INLINE unsigned warp_index() { return __shfl_sync(~0U, thread_index() / 32, 0); }

/// A barrier for this thread's warpgroup alone.
INGOT_INLINE void sync_warpgroup() {
  asm volatile("bar.sync %0, 128;" ::"r"(thread_index() / 128 + 1) : "memory");
}

// A descriptor says where a matrix is. Adding one to it moves it by 16 bytes.

/// Swizzled rows of `kRowBytes`. Rows that run along N and are longer go on `kOnward` bytes later.
template <int kRowBytes, unsigned kOnward = 16>
INGOT_INLINE uint64 describe_rows(unsigned offset) {
  constexpr uint64 kSwizzle = kRowBytes == 128 ? 1 : 2;
  constexpr uint64 kEightRows = 8 * kRowBytes / 16;
  return kSwizzle << 62 | kEightRows << 32 | kOnward / 16 << 16 |
         (shared_address(offset) & 0x3FFFFU) / 16;
}

/// Blocks of eight adjacent pieces, with the bytes from one to the next along K, and along M or N.
INGOT_INLINE uint64 describe_blocks(unsigned offset, unsigned along_k, unsigned across) {
  return uint64{across / 16} << 32 | along_k / 16 << 16 | (shared_address(offset) & 0x3FFFFU) / 16;
}

// An instruction names each of its sums, so each width is a statement of its own.
// clang-format off
#define INGOT_BIND(as, i) as(c[i].at[0]), as(c[i].at[1]), as(c[i].at[2]), as(c[i].at[3])
#define INGOT_SUMS_16 "%0, %1, %2, %3, %4, %5, %6, %7"
#define INGOT_SUMS_32 INGOT_SUMS_16 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define INGOT_SUMS_48 INGOT_SUMS_32 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define INGOT_SUMS_64 INGOT_SUMS_48 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define INGOT_SUMS_80 INGOT_SUMS_64 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define INGOT_SUMS_96 INGOT_SUMS_80 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define INGOT_SUMS_112 INGOT_SUMS_96 ", %48, %49, %50, %51, %52, %53, %54, %55"
#define INGOT_SUMS_128 INGOT_SUMS_112 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define INGOT_SUMS_144 INGOT_SUMS_128 ", %64, %65, %66, %67, %68, %69, %70, %71"
#define INGOT_SUMS_160 INGOT_SUMS_144 ", %72, %73, %74, %75, %76, %77, %78, %79"
#define INGOT_SUMS_176 INGOT_SUMS_160 ", %80, %81, %82, %83, %84, %85, %86, %87"
#define INGOT_SUMS_192 INGOT_SUMS_176 ", %88, %89, %90, %91, %92, %93, %94, %95"
#define INGOT_SUMS_208 INGOT_SUMS_192 ", %96, %97, %98, %99, %100, %101, %102, %103"
#define INGOT_SUMS_224 INGOT_SUMS_208 ", %104, %105, %106, %107, %108, %109, %110, %111"
#define INGOT_SUMS_240 INGOT_SUMS_224 ", %112, %113, %114, %115, %116, %117, %118, %119"
#define INGOT_SUMS_256 INGOT_SUMS_240 ", %120, %121, %122, %123, %124, %125, %126, %127"
#define INGOT_BIND_16(as) INGOT_BIND(as, 0), INGOT_BIND(as, 1)
#define INGOT_BIND_32(as) INGOT_BIND_16(as), INGOT_BIND(as, 2), INGOT_BIND(as, 3)
#define INGOT_BIND_48(as) INGOT_BIND_32(as), INGOT_BIND(as, 4), INGOT_BIND(as, 5)
#define INGOT_BIND_64(as) INGOT_BIND_48(as), INGOT_BIND(as, 6), INGOT_BIND(as, 7)
#define INGOT_BIND_80(as) INGOT_BIND_64(as), INGOT_BIND(as, 8), INGOT_BIND(as, 9)
#define INGOT_BIND_96(as) INGOT_BIND_80(as), INGOT_BIND(as, 10), INGOT_BIND(as, 11)
#define INGOT_BIND_112(as) INGOT_BIND_96(as), INGOT_BIND(as, 12), INGOT_BIND(as, 13)
#define INGOT_BIND_128(as) INGOT_BIND_112(as), INGOT_BIND(as, 14), INGOT_BIND(as, 15)
#define INGOT_BIND_144(as) INGOT_BIND_128(as), INGOT_BIND(as, 16), INGOT_BIND(as, 17)
#define INGOT_BIND_160(as) INGOT_BIND_144(as), INGOT_BIND(as, 18), INGOT_BIND(as, 19)
#define INGOT_BIND_176(as) INGOT_BIND_160(as), INGOT_BIND(as, 20), INGOT_BIND(as, 21)
#define INGOT_BIND_192(as) INGOT_BIND_176(as), INGOT_BIND(as, 22), INGOT_BIND(as, 23)
#define INGOT_BIND_208(as) INGOT_BIND_192(as), INGOT_BIND(as, 24), INGOT_BIND(as, 25)
#define INGOT_BIND_224(as) INGOT_BIND_208(as), INGOT_BIND(as, 26), INGOT_BIND(as, 27)
#define INGOT_BIND_240(as) INGOT_BIND_224(as), INGOT_BIND(as, 28), INGOT_BIND(as, 29)
#define INGOT_BIND_256(as) INGOT_BIND_240(as), INGOT_BIND(as, 30), INGOT_BIND(as, 31)

// Each width, with the numbers of the operands after its sums.
#define INGOT_WIDTH_16(form) form(16, 8, 9, 10, 11, 12, 13)
#define INGOT_WIDTH_32(form) form(32, 16, 17, 18, 19, 20, 21)
#define INGOT_WIDTH_48(form) form(48, 24, 25, 26, 27, 28, 29)
#define INGOT_WIDTH_64(form) form(64, 32, 33, 34, 35, 36, 37)
#define INGOT_WIDTH_80(form) form(80, 40, 41, 42, 43, 44, 45)
#define INGOT_WIDTH_96(form) form(96, 48, 49, 50, 51, 52, 53)
#define INGOT_WIDTH_112(form) form(112, 56, 57, 58, 59, 60, 61)
#define INGOT_WIDTH_128(form) form(128, 64, 65, 66, 67, 68, 69)
#define INGOT_WIDTH_144(form) form(144, 72, 73, 74, 75, 76, 77)
#define INGOT_WIDTH_160(form) form(160, 80, 81, 82, 83, 84, 85)
#define INGOT_WIDTH_176(form) form(176, 88, 89, 90, 91, 92, 93)
#define INGOT_WIDTH_192(form) form(192, 96, 97, 98, 99, 100, 101)
#define INGOT_WIDTH_208(form) form(208, 104, 105, 106, 107, 108, 109)
#define INGOT_WIDTH_224(form) form(224, 112, 113, 114, 115, 116, 117)
#define INGOT_WIDTH_240(form) form(240, 120, 121, 122, 123, 124, 125)
#define INGOT_WIDTH_256(form) form(256, 128, 129, 130, 131, 132, 133)

// The source names the widths that it uses. All of them would take a tenth of its time to compile.
#ifndef INGOT_WIDTHS
#define INGOT_WIDTHS(form)
#endif

#define INGOT_WGMMA(n, as, form, operands, ...)                                       \
  if constexpr (kTiles * 8 == n)                                                      \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "%" #form " {" INGOT_SUMS_##n \
                 "}, " operands ";" : INGOT_BIND_##n(as) : __VA_ARGS__, "C"(Form<T>::kName)); \
  else

#define INGOT_FLOATS_AT(n, i, j, k, l, m, ...) \
  INGOT_WGMMA(n, "+f", m, "%" #i ", %" #j ", %" #k "%" #l, \
              "l"(a), "l"(b), "n"(kAdds), "C"(Form<T>::kFlags))
#define INGOT_INTEGERS_AT(n, i, j, k, ...) \
  INGOT_WGMMA(n, "+r", k, "%" #i ", %" #j ", 1", "l"(a), "l"(b))
#define INGOT_FROM_REGISTERS_AT(n, i, j, k, l, m, form)                                    \
  INGOT_WGMMA(n, "+f", form, "{%" #i ", %" #j ", %" #k ", %" #l "}, %" #m ", 1, 1, 1, 1", \
              "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "l"(b))
#define INGOT_FLOATS(n) INGOT_WIDTH_##n(INGOT_FLOATS_AT)
#define INGOT_INTEGERS(n) INGOT_WIDTH_##n(INGOT_INTEGERS_AT)
#define INGOT_FROM_REGISTERS(n) INGOT_WIDTH_##n(INGOT_FROM_REGISTERS_AT)

/// The end of the instruction's name, and its flags: nothing is negated or transposed.
template <class T> struct Form;
#define INGOT_FORM(type, name, flags) \
  template <> struct Form<type> { static constexpr char kName[] = name, kFlags[] = flags; };
INGOT_FORM(half, "k16.f32.f16.f16", ", 1, 1, 0, 0")
INGOT_FORM(bfloat16, "k16.f32.bf16.bf16", ", 1, 1, 0, 0")
INGOT_FORM(float8_e4m3, "k32.f32.e4m3.e4m3", ", 1, 1")
INGOT_FORM(float8_e5m2, "k32.f32.e5m2.e5m2", ", 1, 1")
INGOT_FORM(int8, "k32.s32.s8.s8", "")
INGOT_FORM(uint8, "k32.s32.u8.s8", "")
// clang-format on

/// Starts c += a bᵀ, for 64 rows and 32 bytes of K. Each warp has 16 of the rows. Unless `kAdds`,
/// what c held is dropped.
template <class T, int kAdds = 1, int kTiles>
INGOT_INLINE void warpgroup_mma(Float4 (&c)[kTiles], uint64 a, uint64 b) {
  INGOT_WIDTHS(INGOT_FLOATS) static_assert(kTiles < 0, "this width is not named");
}

template <class T, int kTiles>
INGOT_INLINE void warpgroup_mma(Int4 (&c)[kTiles], uint64 a, uint64 b) {
  INGOT_WIDTHS(INGOT_INTEGERS) static_assert(kTiles < 0, "this width is not named");
}

/// Starts c += a b, with `a` laid out as for mma. Here a piece of `b` runs along N.
template <class T, int kTiles>
INGOT_INLINE void warpgroup_mma(Float4 (&c)[kTiles], const Words<4>& a, uint64 b) {
  INGOT_WIDTHS(INGOT_FROM_REGISTERS) static_assert(kTiles < 0, "this width is not named");
}

}  // namespace ingot
