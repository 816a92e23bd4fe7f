// The types of kernels. No CUDA or standard header is included: users have none.
#pragma once

namespace ingot {

using int8 = signed char;
using int16 = short;
using int32 = int;
using int64 = long long;
using uint8 = unsigned char;
using uint16 = unsigned short;
using uint32 = unsigned;
using uint64 = unsigned long long;

// These exist only in memory. In registers they are float, float and bool.
enum class half : uint16 {};
enum class bfloat16 : uint16 {};
enum class boolean : uint8 {};
// Only tensor cores know these.
enum class float8_e4m3 : uint8 {};
enum class float8_e5m2 : uint8 {};
enum class float8_e8m0 : uint8 {};
enum class float4_e2m1 : uint8 {};  ///< Two to a byte.

template <class A, class B>
constexpr bool kIsSame = false;
template <class A>
constexpr bool kIsSame<A, A> = true;

template <bool kIs>
struct Flag {
  static constexpr bool kValue = kIs;
};

template <bool kIsFirst, class First, class Second>
struct Choice {
  using Type = First;
};
template <class First, class Second>
struct Choice<false, First, Second> {
  using Type = Second;
};
template <bool kIsFirst, class First, class Second>
using Either = typename Choice<kIsFirst, First, Second>::Type;

template <class T>
constexpr bool kIs16BitFloat = kIsSame<T, half> || kIsSame<T, bfloat16>;

/// What tensor cores sum products of `T` in. Where `T` is uint8, the second operand is int8.
template <class T>
using SumOf = Either<kIsSame<T, int8> || kIsSame<T, uint8>, int32, float>;

/// Values in registers, moved to and from memory as one. Braces must list all of them, or none:
/// after one that is not a constant, NVRTC 13.0 may leave the rest undefined instead of zero.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Vector {
  T at[kCount];
};

template <int kCount>
using Words = Vector<unsigned, kCount>;
using Float4 = Vector<float, 4>;
using Int4 = Vector<int32, 4>;

/// 16 aligned bytes of an operand. One that is not valid reads as zeros.
struct Piece {
  const void* address;
  bool is_valid;
};

/// The way of an asynchronous copy. Past L1, short or scattered rows ask L2 for each piece apart,
/// and all blocks queue for the lines that they share. Through L1, long rows are the slower.
enum class Route : bool { PastL1, ThroughL1 };

/// What the runtime lends to every kernel.
struct Scratch {
  unsigned* fault;
  Float4* workspace;
  unsigned* counters;
  unsigned block;  ///< This one's place among all of the kernel's.
};

constexpr unsigned round_to_bfloat16(unsigned bits) {
  const bool is_nan = (bits & 0x7FFFFFFFU) > 0x7F800000U;
  return is_nan ? 0x7FFFU : (bits + 0x7FFFU + (bits >> 16 & 1U)) >> 16;
}

}  // namespace ingot
