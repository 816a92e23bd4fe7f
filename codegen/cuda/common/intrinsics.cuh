// All that kernels ask of the hardware, and so all the inline PTX but sm_90a's.
// Tests swap this file for one that runs on a CPU.
#pragma once

#include "types.cuh"

#define INGOT_KERNEL(threads, blocks) extern "C" __global__ __launch_bounds__(threads, blocks) void
#define INGOT_INLINE __forceinline__

namespace ingot {

// The macros INGOT_HAS_... say which features the target has: see codegen/target.h.

// Threads

INGOT_INLINE unsigned thread_index() { return threadIdx.x; }
/// A long kernel may be launched as several, each with a range of its blocks.
INGOT_INLINE unsigned block_in_launch() { return blockIdx.x; }
INGOT_INLINE void sync_block() { __syncthreads(); }
/// The block meets too.
INGOT_INLINE bool block_any(bool vote) { return __syncthreads_or(vote) != 0; }
INGOT_INLINE void sync_warp() { __syncwarp(); }
INGOT_INLINE bool warp_all(bool vote) { return __all_sync(~0U, vote) != 0; }
/// A bit for each lane.
INGOT_INLINE unsigned warp_ballot(bool vote) { return __ballot_sync(~0U, vote); }
INGOT_INLINE unsigned shuffle_xor(unsigned x, int mask) { return __shfl_xor_sync(~0U, x, mask); }

/// With PDL, a kernel starts before the one before it ends. Until this returns it may read
/// constants only, and write nothing. Then it lets the next kernel start, so just one runs ahead.
INGOT_INLINE void wait_for_inputs() {
  if constexpr (INGOT_HAS_PDL) {
    asm volatile("griddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;" ::: "memory");
  }
}

// Global memory. No pointer is __restrict__: that would let loads rise above wait_for_inputs.

template <class T>
INGOT_INLINE T read(const T* address) {
  return *address;
}

template <class T>
INGOT_INLINE void write(T* address, T value) {
  *address = value;
}

/// Reads what another block of this launch wrote.
INGOT_INLINE Float4 read_coherent(const Float4* address) {
  Float4 v;
  asm volatile("ld.global.cg.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(v.at[0]), "=f"(v.at[1]), "=f"(v.at[2]), "=f"(v.at[3])
               : "l"(address)
               : "memory");
  return v;
}

/// Reads a constant that nothing will want again, and has L2 fetch what follows it.
INGOT_INLINE Words<4> read_once(const Words<4>* address) {
  if constexpr (INGOT_HAS_CP_ASYNC) {
    Words<4> v;
    asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.at[0]), "=r"(v.at[1]), "=r"(v.at[2]), "=r"(v.at[3])
                 : "l"(address));
    return v;
  } else {
    return *address;
  }
}

INGOT_INLINE void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/// Adds one, wrapping to zero after `last`, and gives the old value. It releases the warp's
/// writes from before its last barrier, and acquires those of the warps that counted earlier.
INGOT_INLINE unsigned count_arrival(unsigned* counter, unsigned last) {
  unsigned before;
  asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
               : "=r"(before)
               : "l"(counter), "r"(last)
               : "memory");
  return before;
}

// Shared memory, by byte offsets from its start.

extern __shared__ __align__(1024) char shared_memory[];

INGOT_INLINE unsigned shared_address(unsigned offset) {
  return static_cast<unsigned>(__cvta_generic_to_shared(shared_memory)) + offset;
}

template <class T>
INGOT_INLINE T read_shared(unsigned offset) {
  return *reinterpret_cast<const T*>(shared_memory + offset);
}

template <class T>
INGOT_INLINE void write_shared(unsigned offset, T value) {
  *reinterpret_cast<T*>(shared_memory + offset) = value;
}

/// Adds one, and gives the old value.
INGOT_INLINE unsigned count_in_shared(unsigned offset) {
  unsigned before;
  asm volatile("atom.shared.add.u32 %0, [%1], 1;"
               : "=r"(before)
               : "r"(shared_address(offset))
               : "memory");
  return before;
}

/// Copies 16 bytes, or writes zeros if the source is not valid. A branch on `is_wanted` would keep
/// the assembler from putting it among the products.
template <Route kRoute = Route::PastL1>
INGOT_INLINE void copy_async(unsigned offset, Piece source, bool is_wanted = true) {
#define INGOT_COPY(level)                                                           \
  asm volatile("{.reg .pred p; setp.ne.b32 p, %3, 0; @p cp.async." level            \
               ".shared.global [%0], [%1], 16, %2;}" ::"r"(shared_address(offset)), \
               "l"(source.address), "r"(source.is_valid ? 16 : 0), "r"(is_wanted ? 1 : 0))
  if constexpr (INGOT_HAS_CP_ASYNC && kRoute == Route::ThroughL1) {
    INGOT_COPY("ca");
  } else if constexpr (INGOT_HAS_CP_ASYNC) {
    INGOT_COPY("cg");
  } else if (is_wanted) {
    const auto* words = static_cast<const Words<4>*>(source.address);
    write_shared(offset, source.is_valid ? *words : Words<4>{});
  }
}

INGOT_INLINE void commit_copies() {
  if constexpr (INGOT_HAS_CP_ASYNC) asm volatile("cp.async.commit_group;");
}

/// Waits for all but this thread's newest `kPending` groups of copies.
template <int kPending>
INGOT_INLINE void wait_for_copies() {
  if constexpr (INGOT_HAS_CP_ASYNC) {
    asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
  }
}

// Tensor cores

/// Four matrices of 8 rows by 16 bytes. Each lane gives the offset of one row.
INGOT_INLINE Words<4> load_matrices(unsigned offset) {
  Words<4> m;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m.at[0]), "=r"(m.at[1]), "=r"(m.at[2]), "=r"(m.at[3])
               : "r"(shared_address(offset))
               : "memory");
  return m;
}

/// The first two of them, in half the time, and then zeros.
INGOT_INLINE Words<4> load_two_matrices(unsigned offset) {
  Words<4> m{};
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
               : "=r"(m.at[0]), "=r"(m.at[1])
               : "r"(shared_address(offset))
               : "memory");
  return m;
}

INGOT_INLINE Words<4> load_matrices_transposed(unsigned offset) {
  Words<4> m;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m.at[0]), "=r"(m.at[1]), "=r"(m.at[2]), "=r"(m.at[3])
               : "r"(shared_address(offset))
               : "memory");
  return m;
}

#define INGOT_MMA(form, sum)                                                                      \
  asm("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : sum(c.at[0]), sum(c.at[1]), sum(c.at[2]), sum(c.at[3])                                    \
      : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b0), "r"(b1))

INGOT_INLINE void mma_k8(Float4& c, unsigned a0, unsigned a1, unsigned b) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
      "{%0, %1, %2, %3};"
      : "+f"(c.at[0]), "+f"(c.at[1]), "+f"(c.at[2]), "+f"(c.at[3])
      : "r"(a0), "r"(a1), "r"(b));
}

/// c += a b, for 16 rows, 8 columns, and 32 bytes of the dimension between them.
template <class T>
INGOT_INLINE void mma(Float4& c, const Words<4>& a, unsigned b0, unsigned b1) {
  if constexpr (!INGOT_HAS_AMPERE_MATH) {
    mma_k8(c, a.at[0], a.at[1], b0);
    mma_k8(c, a.at[2], a.at[3], b1);
  } else if constexpr (kIsSame<T, half>) {
    INGOT_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
  } else if constexpr (kIsSame<T, bfloat16>) {
    INGOT_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
  } else if constexpr (kIsSame<T, float8_e4m3>) {
    INGOT_MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32", "+f");
  } else if constexpr (kIsSame<T, float8_e5m2>) {
    INGOT_MMA("m16n8k32.row.col.f32.e5m2.e5m2.f32", "+f");
  } else {
    INGOT_MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "+f");
  }
}

#define INGOT_MMA_OF_8_ROWS(type)                                                            \
  asm("mma.sync.aligned.m8n8k16.row.col.s32." type ".s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};" \
      : "+r"(c.at[i % 2 * 2]), "+r"(c.at[i % 2 * 2 + 1])                                     \
      : "r"(a.at[i]), "r"(i < 2 ? b0 : b1))

/// The same for integers.
template <class T>
INGOT_INLINE void mma(Int4& c, const Words<4>& a, unsigned b0, unsigned b1) {
  if constexpr (!INGOT_HAS_AMPERE_MATH) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if constexpr (kIsSame<T, int8>) INGOT_MMA_OF_8_ROWS("s8");
      if constexpr (kIsSame<T, uint8>) INGOT_MMA_OF_8_ROWS("u8");
    }
  } else if constexpr (kIsSame<T, int8>) {
    INGOT_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r");
  } else {
    INGOT_MMA("m16n8k32.row.col.s32.u8.s8.s32", "+r");
  }
}

/// The same in float16, with float16 sums, two to a word.
template <class T>
INGOT_INLINE void mma(Words<2>& c, const Words<4>& a, unsigned b0, unsigned b1) {
  static_assert(kIsSame<T, half>);
  if constexpr (!INGOT_HAS_AMPERE_MATH) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      asm("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3}, {%4}, {%0, %1};"
          : "+r"(c.at[0]), "+r"(c.at[1])
          : "r"(a.at[2 * i]), "r"(a.at[2 * i + 1]), "r"(i == 0 ? b0 : b1));
    }
  } else {
    asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, "
        "{%0, %1};"
        : "+r"(c.at[0]), "+r"(c.at[1])
        : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b0), "r"(b1));
  }
}

#define INGOT_SCALED_MMA(kind, scales, form)                                                       \
  asm("mma.sync.aligned.kind::" kind ".block_scale.scale_vec::" scales "." form                    \
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3}, %10, {0, 0}, %11, {0, 0};" \
      : "+f"(c.at[0]), "+f"(c.at[1]), "+f"(c.at[2]), "+f"(c.at[3])                                 \
      : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b0), "r"(b1), "r"(a_scales),   \
        "r"(b_scales))

/// The same with a scale for each block, which is a byte without a sign. Lane 4g gives those of
/// row g and of column g, and lane 4g + 1 those of row g + 8.
template <class T, class Scale>
INGOT_INLINE void scaled_mma(Float4& c, const Words<4>& a, unsigned b0, unsigned b1,
                             unsigned a_scales, unsigned b_scales) {
  if constexpr (kIsSame<Scale, float8_e4m3>) {
    INGOT_SCALED_MMA("mxf4nvf4", "4X", "m16n8k64.row.col.f32.e2m1.e2m1.f32.ue4m3");
  } else if constexpr (kIsSame<T, float4_e2m1>) {
    INGOT_SCALED_MMA("mxf4nvf4", "2X", "m16n8k64.row.col.f32.e2m1.e2m1.f32.ue8m0");
  } else if constexpr (kIsSame<T, float8_e4m3>) {
    INGOT_SCALED_MMA("mxf8f6f4", "1X", "m16n8k32.row.col.f32.e4m3.e4m3.f32.ue8m0");
  } else {
    INGOT_SCALED_MMA("mxf8f6f4", "1X", "m16n8k32.row.col.f32.e5m2.e5m2.f32.ue8m0");
  }
}

// Arithmetic

template <class To, class From>
INGOT_INLINE To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

INGOT_INLINE int count_ones(unsigned bits) { return __popc(bits); }

/// The compiler may not fuse these with an addition.
INGOT_INLINE float rounded_product(float a, float b) { return __fmul_rn(a, b); }
INGOT_INLINE double rounded_product(double a, double b) { return __dmul_rn(a, b); }

INGOT_INLINE float half_to_float(unsigned short bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}

/// Rounds two numbers to a 16-bit type.
template <class T>
INGOT_INLINE unsigned pack(float low, float high) {
  unsigned word;
  if constexpr (INGOT_HAS_AMPERE_MATH && kIsSame<T, half>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  } else if constexpr (INGOT_HAS_AMPERE_MATH) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  } else if constexpr (kIsSame<T, half>) {
    asm("{.reg .b16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h};}"
        : "=r"(word)
        : "f"(low), "f"(high));
  } else {
    word = round_to_bfloat16(bit_cast<unsigned>(low)) | round_to_bfloat16(bit_cast<unsigned>(high))
                                                            << 16;
  }
  return word;
}

/// a b + c, for each of two numbers of a 16-bit type.
template <class T>
INGOT_INLINE unsigned multiply_and_add_pairs(unsigned a, unsigned b, unsigned c) {
  if constexpr (kIsSame<T, half>) {
    asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  } else {
    asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  }
  return a;
}

/// (x & mask) ^ flips. Given two constants, the compiler would take two instructions.
INGOT_INLINE unsigned mask_and_flip(unsigned x, unsigned mask, unsigned flips) {
  asm("lop3.b32 %0, %0, %1, %2, 0x6A;" : "+r"(x) : "r"(mask), "r"(flips));
  return x;
}

/// Each four bits of `choices` name one of the eight bytes, or with 8 added, its sign repeated.
INGOT_INLINE unsigned choose_bytes(unsigned low, unsigned high, unsigned choices) {
  asm("prmt.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(choices));
  return low;
}

/// Tensor cores drop a float's low bits, which would shrink every product.
INGOT_INLINE unsigned round_to_tf32(unsigned bits) {
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(bit_cast<float>(bits)));
  return bits;
}

INGOT_INLINE float approximate_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

INGOT_INLINE float approximate_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

INGOT_INLINE float approximate_quotient(float a, float b) {
  asm("div.full.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

/// The same bits, by an instruction that the assembler does not see through.
INGOT_INLINE unsigned opaque(unsigned x) {
  asm("prmt.b32 %0, %0, 0, 0x3210;" : "+r"(x));
  return x;
}

/// The same, by no instruction. The optimizer must then work it out whole, and add to that.
template <class T>
INGOT_INLINE T settled(T x) {
  if constexpr (sizeof(T) == 8) {
    asm("" : "+l"(x));
  } else {
    asm("" : "+r"(x));
  }
  return x;
}

INGOT_INLINE float max_or_nan(float a, float b) {
  if constexpr (INGOT_HAS_AMPERE_MATH) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  } else {
    return a > b || a != a ? a : b;
  }
}

INGOT_INLINE float min_or_nan(float a, float b) {
  if constexpr (INGOT_HAS_AMPERE_MATH) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  } else {
    return a < b || a != a ? a : b;
  }
}

}  // namespace ingot
