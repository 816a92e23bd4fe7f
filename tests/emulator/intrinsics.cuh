// codegen/cuda/common/intrinsics.cuh for a CPU, with fragments laid out as the PTX manual says.
#pragma once

#include <new>

#include "fragment_layouts.h"
#include "machine.h"
#include "types.cuh"

#define INGOT_KERNEL(threads, blocks) static void
#define INGOT_INLINE inline

// The C library's, declared here because <math.h> would take most of a kernel's time to compile.
extern "C" {
float fabsf(float), floorf(float), ceilf(float), rintf(float), sqrtf(float), expf(float),
    exp2f(float), logf(float), sinf(float), cosf(float), tanhf(float), erff(float), tanf(float),
    asinf(float), acosf(float), atanf(float), sinhf(float), coshf(float), asinhf(float),
    acoshf(float), atanhf(float), expm1f(float), log1pf(float);
double fabs(double), floor(double), ceil(double), rint(double), sqrt(double), exp(double),
    log(double), sin(double), cos(double), tanh(double), erf(double), tan(double), asin(double),
    acos(double), atan(double), sinh(double), cosh(double), asinh(double), acosh(double),
    atanh(double), expm1(double), log1p(double);
float fmodf(float, float), powf(float, float), fmaxf(float, float), fminf(float, float),
    fmaf(float, float, float), copysignf(float, float);
double fmod(double, double), pow(double, double);
}

namespace ingot {

inline thread_local emulator::Machine* machine = nullptr;
constexpr int kSlot = emulator::Machine::kSlotWords;

template <class To, class From>
constexpr To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

inline unsigned thread_index() { return machine->thread(); }
inline unsigned block_in_launch() { return machine->block(); }
inline void sync_block() { machine->meet(emulator::Scope::Block, false); }
inline bool block_any(bool vote) { return machine->meet(emulator::Scope::Block, vote); }
inline void sync_warp() { machine->meet(emulator::Scope::Warp, false); }
inline bool warp_all(bool vote) { return !machine->meet(emulator::Scope::Warp, !vote); }
inline unsigned warp_ballot(bool vote) {
  const unsigned own = vote ? 1 : 0;
  const unsigned* all = machine->exchange(&own, 1);
  unsigned bits = 0;
  for (int lane = 0; lane < 32; ++lane) bits |= all[lane * kSlot] << lane;
  return bits;
}
inline unsigned shuffle_xor(unsigned x, int mask) {
  return machine->exchange(&x, 1)[(thread_index() % 32 ^ mask) * kSlot];
}
inline void wait_for_inputs() { machine->wait_for_inputs(); }

template <class T>
T read(const T* address) {
  machine->touch(address, sizeof(T), false);
  return *address;
}

template <class T>
void write(T* address, T value) {
  machine->touch(address, sizeof(T), true);
  *address = value;
}

inline Float4 read_coherent(const Float4* address) { return read(address); }
inline Words<4> read_once(const Words<4>* address) { return read(address); }
inline void prefetch(const void* address) { machine->touch(address, 1, false); }

inline unsigned count_arrival(unsigned* counter, unsigned last) {
  const unsigned before = read(counter);
  write(counter, before >= last ? 0 : before + 1);
  return before;
}

template <class T>
T read_shared(unsigned offset) {
  return *reinterpret_cast<const T*>(machine->shared(offset, sizeof(T)));
}

template <class T>
void write_shared(unsigned offset, T value) {
  *reinterpret_cast<T*>(machine->shared(offset, sizeof(T))) = value;
}

inline unsigned count_in_shared(unsigned offset) {
  const auto before = read_shared<unsigned>(offset);
  write_shared(offset, before + 1);
  return before;
}

inline void commit_copies() { machine->commit_copies(); }

template <int kPending>
void wait_for_copies() {
  machine->wait_for_copies(kPending);
}

template <Route = Route::PastL1>
void copy_async(unsigned offset, Piece source, bool is_wanted = true) {
  if (!is_wanted) return;
  if constexpr (INGOT_HAS_CP_ASYNC) {
    machine->start_copy({offset, source.is_valid ? source.address : nullptr});
  } else {
    write_shared(offset,
                 source.is_valid ? read(static_cast<const Words<4>*>(source.address)) : Words<4>{});
  }
}

inline Words<4> load_matrices(unsigned offset) {
  const unsigned* rows = machine->exchange(read_shared<Words<4>>(offset).at, 4);
  const unsigned lane = thread_index() % 32;
  Words<4> result;
  for (int i = 0; i < 4; ++i) result.at[i] = rows[(8 * i + lane / 4) * kSlot + lane % 4];
  return result;
}

inline Words<4> load_two_matrices(unsigned offset) {
  const Words<4> all = load_matrices(offset);
  return {all.at[0], all.at[1], 0, 0};
}

inline Words<4> load_matrices_transposed(unsigned offset) {
  const auto* rows =
      reinterpret_cast<const uint16*>(machine->exchange(read_shared<Words<4>>(offset).at, 4));
  const unsigned lane = thread_index() % 32;
  Words<4> result;
  for (int i = 0; i < 4; ++i) {
    const uint16* first = rows + (8 * i + lane % 4 * 2) * kSlot * 2 + lane / 4;
    result.at[i] = first[0] | unsigned{first[kSlot * 2]} << 16;
  }
  return result;
}

inline int count_ones(unsigned bits) { return __builtin_popcount(bits); }

template <class T>
T rounded_product(T a, T b) {
  const volatile T product = a * b;
  return product;
}

inline float half_to_float(unsigned short bits) { return bit_cast<_Float16>(bits); }

template <class T>
SumOf<T> byte_to_number(uint8 bits) {
  if constexpr (kIsSame<T, float8_e5m2>) {
    return half_to_float(bits << 8);
  } else if constexpr (kIsSame<T, float8_e8m0>) {
    return bit_cast<float>(bits == 0 ? 0x400000 : bits == 0xFF ? 0x7FC00000 : bits << 23);
  } else if constexpr (kIsSame<T, float4_e2m1>) {
    return half_to_float((bits & 8) << 12 | (bits & 7) << 9) * 0x1p14F;
  } else if constexpr (kIsSame<T, float8_e4m3>) {
    const unsigned nan = (bits & 0x7F) == 0x7F ? 0x7E00 : 0;
    return half_to_float((bits & 0x80) << 8 | (bits & 0x7F) << 7 | nan) * 256;
  } else {
    return static_cast<T>(bits);
  }
}

/// The sum of the products of the numbers in two words.
template <class T>
SumOf<T> dot(unsigned a, unsigned b) {
  if constexpr (sizeof(T) == 1) {
    static_assert(INGOT_HAS_FP8_MMA || kIsSame<SumOf<T>, int32>);
    using Second = Either<kIsSame<T, uint8>, int8, T>;
    SumOf<T> sum = 0;
    for (int shift = 0; shift < 32; shift += 8)
      sum += byte_to_number<T>(a >> shift) * byte_to_number<Second>(b >> shift);
    return sum;
  } else if constexpr (kIsSame<T, half>) {
    return half_to_float(a) * half_to_float(b) + half_to_float(a >> 16) * half_to_float(b >> 16);
  } else {
    static_assert(INGOT_HAS_AMPERE_MATH || kIsSame<T, half>);
    constexpr unsigned kHigh = kIsSame<T, float> ? 0xFFFFE000U : 0xFFFF0000U;
    const float high = bit_cast<float>(a & kHigh) * bit_cast<float>(b & kHigh);
    return kIsSame<T, float> ? high : high + bit_cast<float>(a << 16) * bit_cast<float>(b << 16);
  }
}

template <class T>
void mma(Vector<SumOf<T>, 4>& c, const Words<4>& a, unsigned b0, unsigned b1) {
  if (kIsSame<T, float8_e4m3> && machine->is_broken(emulator::Instruction::Fp8)) b1 = b0;
  const unsigned mine[] = {a.at[0], a.at[1], a.at[2], a.at[3], b0, b1};
  const unsigned* all = machine->exchange(mine, 6);
  const unsigned lane = thread_index() % 32;
  for (int i = 0; i < 4; ++i) {
    for (int t = 0; t < 4; ++t) {
      const unsigned* row = all + (lane / 4 * 4 + t) * kSlot + i / 2;
      const unsigned* column = all + ((lane % 4 * 2 + i % 2) * 4 + t) * kSlot + 4;
      c.at[i] += dot<T>(row[0], column[0]) + dot<T>(row[2], column[1]);
    }
  }
}

template <class T, class Scale>
void scaled_mma(Float4& c, const Words<4>& a, unsigned b0, unsigned b1, unsigned a_scales,
                unsigned b_scales) {
  using enum emulator::Instruction;
  constexpr int kInWord = kIsSame<T, float4_e2m1> ? 8 : 4;
  constexpr bool kIsNvfp4 = kIsSame<Scale, float8_e4m3>;
  constexpr int kBlock = kIsNvfp4 ? 16 : 32;
  if (machine->is_broken(kIsNvfp4 ? Nvfp4 : kInWord == 8 ? Mxfp4 : Mxfp8)) a_scales = b_scales;
  if (kInWord == 4 && machine->is_broken(Fp8AtFullRate)) b1 = b0;
  const unsigned mine[] = {a.at[0], a.at[1], a.at[2], a.at[3], b0, b1, a_scales, b_scales};
  const unsigned* all = machine->exchange(mine, 8);

  // The numbers of one row or column.
  using Line = Vector<float, 8 * kInWord>;
  const auto gather = [&](int line, int first_word, int words, auto element_of, unsigned scales) {
    Line numbers;
    for (int lane = line % 8 * 4; lane < line % 8 * 4 + 4; ++lane) {
      for (int i = 0; i < words * kInWord; ++i) {
        const auto [own, place] = element_of(lane, i, kInWord);
        if (own != line) continue;
        const unsigned code =
            all[lane * kSlot + first_word + i / kInWord] >> i % kInWord * (32 / kInWord);
        const unsigned scale = scales >> place / kBlock * 8 & (kIsNvfp4 ? 0x7F : 0xFF);
        numbers.at[place] = byte_to_number<T>(code) * byte_to_number<Scale>(scale);
      }
    }
    return numbers;
  };
  for (int i = 0; i < 4; ++i) {
    const auto [row, column] = emulator::of_sums(static_cast<int>(thread_index() % 32), i);
    const Line x = gather(row, 0, 4, emulator::of_first_operand,
                          all[emulator::lane_with_scales_of_row(row) * kSlot + 6]);
    const Line y = gather(column, 4, 2, emulator::of_second_operand,
                          all[emulator::lane_with_scales_of_column(column) * kSlot + 7]);
    for (int k = 0; k < 8 * kInWord; ++k) c.at[i] += x.at[k] * y.at[k];
  }
}

template <class T>
unsigned pack(float low, float high) {
  const auto round = [](float x) -> unsigned {
    return kIsSame<T, half> ? bit_cast<uint16>(static_cast<_Float16>(x))
                            : round_to_bfloat16(bit_cast<unsigned>(x));
  };
  return round(low) | round(high) << 16;
}

template <class T>
void mma(Words<2>& c, const Words<4>& a, unsigned b0, unsigned b1) {
  Float4 sums;
  for (int i = 0; i < 4; ++i) sums.at[i] = half_to_float(c.at[i / 2] >> i % 2 * 16);
  mma<T>(sums, a, b0, b1);
  c = {pack<half>(sums.at[0], sums.at[1]), pack<half>(sums.at[2], sums.at[3])};
}

template <class T>
unsigned multiply_and_add_pairs(unsigned a, unsigned b, unsigned c) {
  static_assert(INGOT_HAS_AMPERE_MATH || kIsSame<T, half>);
  const auto at = [&](int shift) {
    const auto number = [&](unsigned word) {
      return kIsSame<T, half> ? half_to_float(word >> shift) : bit_cast<float>(word >> shift << 16);
    };
    return number(a) * number(b) + number(c);
  };
  return pack<T>(at(0), at(16));
}

inline unsigned mask_and_flip(unsigned x, unsigned mask, unsigned flips) {
  return (x & mask) ^ flips;
}

inline unsigned choose_bytes(unsigned low, unsigned high, unsigned choices) {
  unsigned word = 0;
  for (int i = 0; i < 4; ++i, choices >>= 4) {
    const unsigned byte = (uint64{high} << 32 | low) >> choices % 8 * 8 & 0xFF;
    word |= ((choices & 8) == 0 ? byte : byte / 128 * 0xFF) << 8 * i;
  }
  return word;
}

inline unsigned round_to_tf32(unsigned bits) {
  return __builtin_isfinite(bit_cast<float>(bits)) ? (bits + 0x1000U) & 0xFFFFE000U : bits;
}

inline float approximate_exp2(float x) { return exp2f(x); }
inline float approximate_reciprocal(float x) { return 1 / x; }
inline float approximate_quotient(float a, float b) { return a / b; }
inline unsigned opaque(unsigned x) { return x; }
template <class T>
T settled(T x) {
  return x;
}
inline float max_or_nan(float a, float b) { return a > b || a != a ? a : b; }
inline float min_or_nan(float a, float b) { return a < b || a != a ? a : b; }

/// Calls a kernel with 64-bit words for its parameters, the first `sizeof...(Taken)` already made.
template <class... Parameters, class... Taken>
void call(void (*kernel)(Parameters...), const uint64* words, Taken... taken) {
  if constexpr (sizeof...(Taken) == sizeof...(Parameters)) {
    kernel((Parameters)taken...);
  } else {
    call(kernel, words + 1, taken..., *words);
  }
}

}  // namespace ingot
