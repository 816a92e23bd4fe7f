// Arithmetic on indices, and the scalar operations of ir/opcode.h under their own names.
#pragma once

#include "memory.cuh"

namespace ingot {

constexpr float kLog2E = 1.44269504F;  // NOLINT(modernize-use-std-numbers)

template <class T>
constexpr bool kIsReal = kIsSame<T, float> || kIsSame<T, double>;

/// For indices that are not negative. Unsigned division by a constant is the cheaper.
INGOT_INLINE int quotient(int a, int b) { return static_cast<unsigned>(a) / b; }
INGOT_INLINE int modulo(int a, int b) { return static_cast<unsigned>(a) % b; }

/// A parameter, with 2⁶² over it, rounded up. Multiplying by that is exact for all indices. It is
/// also safe anywhere, whereas the optimizer does not lift a division out of a main loop.
struct Divisor {
  /// For a number that is wider than an index.
  INGOT_INLINE operator int() const { return value; }  // NOLINT(google-explicit-constructor)

  int value;
  int64 reciprocal;
};

INGOT_INLINE int quotient(int a, Divisor b) {
  const uint64 wide = static_cast<unsigned>(a);
  const uint64 low = wide * static_cast<unsigned>(b.reciprocal);
  return static_cast<int>((wide * static_cast<unsigned>(b.reciprocal >> 32) + (low >> 32)) >> 30);
}
INGOT_INLINE int modulo(int a, Divisor b) { return a - quotient(a, b) * b.value; }

template <class A, class B>
INGOT_INLINE int64 quotient(A a, B b) {
  return static_cast<uint64>(a) / b;
}
template <class A, class B>
INGOT_INLINE int64 modulo(A a, B b) {
  return static_cast<uint64>(a) % b;
}

template <class A, class B>
INGOT_INLINE auto floor_div(A a, B b) {
  return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
}
template <class A, class B>
INGOT_INLINE auto floor_mod(A a, B b) {
  return b == 0 ? 0 : a - floor_div(a, b) * b;
}
template <class A, class B>
INGOT_INLINE constexpr auto least(A a, B b) {
  return a < b ? a : b;
}
template <class A, class B>
INGOT_INLINE constexpr auto most(A a, B b) {
  return a < b ? b : a;
}

/// Of two sizes.
INGOT_INLINE int64 broadcast(int64 a, int64 b) { return a != 1 ? a : b; }

template <class Index>
INGOT_INLINE bool is_up_to(Index index, Index last) {
  using Unsigned = Either<sizeof(Index) == 4, uint32, uint64>;
  return static_cast<Unsigned>(index) <= static_cast<Unsigned>(last);
}

/// Without the branches of &&, into which the optimizer would sink a copy of each test's
/// arithmetic.
template <class... Tests>
INGOT_INLINE bool all_of(Tests... tests) {
  return (... & tests);
}

INGOT_INLINE float real(unsigned bits) { return bit_cast<float>(bits); }
INGOT_INLINE double real(uint64 bits) { return bit_cast<double>(bits); }

/// Whether `x` is finite, and at least this far from zero.
INGOT_INLINE bool is_finite_from(float least, float x) {
  return ::fabsf(x) >= least && ::fabsf(x) < real(0x7F800000U);
}

namespace op {

/// Integers are added and multiplied as unsigned, which wraps.
template <class T>
INGOT_INLINE auto ring(T x) {
  if constexpr (kIsReal<T>) {
    return x;
  } else if constexpr (sizeof(T) == 8) {
    return static_cast<uint64>(x);
  } else {
    return static_cast<uint32>(x);
  }
}

/// From sm_90 on, ptxas fuses two minima or maxima of 32-bit integers into one instruction, and
/// drops the sign of an operand that was negated. It cannot fuse them through this.
template <class T>
INGOT_INLINE T unfused(T extremum) {
  if constexpr (kIsReal<T> || sizeof(T) == 8) {
    return extremum;
  } else {
    return static_cast<T>(opaque(extremum));
  }
}

template <class To, class From>
INGOT_INLINE Register<To> cast(From x) {
  if constexpr (kIs16BitFloat<To>) {
    return widen(narrow<To>(static_cast<float>(x)));
  } else if constexpr (kIsSame<To, float> && (kIsSame<From, int8> || kIsSame<From, uint8>)) {
    // The last place of 2^23 is 1. This is several times as quick as the instruction that converts.
    constexpr unsigned kOrigin = 0x4B000000U | (kIsSame<From, int8> ? 0x80U : 0U);
    return real(static_cast<uint8>(x) ^ kOrigin) - real(kOrigin);
  } else if constexpr (kIsSame<To, boolean>) {
    return x != 0;
  } else if constexpr (kIsReal<From> && !kIsReal<To> && !kIsSame<To, uint64>) {
    return static_cast<To>(static_cast<int64>(x));
  } else {
    return static_cast<To>(x);
  }
}

template <class To, class From>
INGOT_INLINE Register<To> bitcast(Register<From> x) {
  return widen(bit_cast<To>(narrow<From>(x)));
}

// clang-format off
template <class T> INGOT_INLINE bool is_nan(T x) { return x != x; }  // NOLINT(misc-redundant-expression)
template <class T> INGOT_INLINE T neg(T x) { return -ring(x); }
template <class T> INGOT_INLINE T add(T a, T b) { return ring(a) + ring(b); }
template <class T> INGOT_INLINE T sub(T a, T b) { return ring(a) - ring(b); }
template <class T> INGOT_INLINE T mul(T a, T b) { return ring(a) * ring(b); }
template <class T> INGOT_INLINE T abs(T x) { return x > 0 ? x : neg(x); }
template <class T> INGOT_INLINE T min(T a, T b) { return unfused(a < b || is_nan(a) ? a : b); }
template <class T> INGOT_INLINE T max(T a, T b) { return unfused(a > b || is_nan(a) ? a : b); }
// clang-format on

INGOT_INLINE float min(float a, float b) { return min_or_nan(a, b); }
INGOT_INLINE float max(float a, float b) { return max_or_nan(a, b); }

template <class T>
INGOT_INLINE bool is_minus_one(T x) {
  return static_cast<T>(-1) < 1 && x == static_cast<T>(-1);
}

template <class T>
INGOT_INLINE T div(T a, T b) {
  if constexpr (kIsReal<T>) {
    return a / b;
  } else {
    return b == 0 ? 0 : is_minus_one(b) ? neg(a) : a / b;
  }
}

template <class T>
INGOT_INLINE T rem(T a, T b) {
  return b == 0 || is_minus_one(b) ? 0 : a % b;
}

// clang-format off
template <class T> INGOT_INLINE T bit_and(T a, T b) { return a & b; }
template <class T> INGOT_INLINE T bit_or(T a, T b) { return a | b; }
template <class T> INGOT_INLINE T bit_xor(T a, T b) { return a ^ b; }
// clang-format on

template <class T>
INGOT_INLINE T shift_left(T x, T distance) {
  return ring(distance) < 8 * sizeof(T) ? ring(x) << distance : 0;
}

template <class T>
INGOT_INLINE T shift_right(T x, T distance) {
  return ring(distance) < 8 * sizeof(T) ? x >> distance : x >> (8 * sizeof(T) - 1) >> 1;
}

#define INGOT_UNARY(name, library)                             \
  INGOT_INLINE float name(float x) { return ::library##f(x); } \
  INGOT_INLINE double name(double x) { return ::library(x); }
#define INGOT_BINARY(name, library)                                        \
  INGOT_INLINE float name(float a, float b) { return ::library##f(a, b); } \
  INGOT_INLINE double name(double a, double b) { return ::library(a, b); }

INGOT_UNARY(abs, fabs)
INGOT_UNARY(floor, floor)
INGOT_UNARY(ceil, ceil)
INGOT_UNARY(round, rint)
INGOT_UNARY(sqrt, sqrt)
INGOT_UNARY(exp, exp)
INGOT_UNARY(log, log)
INGOT_UNARY(sin, sin)
INGOT_UNARY(cos, cos)
INGOT_UNARY(tanh, tanh)
INGOT_UNARY(erf, erf)
INGOT_UNARY(tan, tan)
INGOT_UNARY(asin, asin)
INGOT_UNARY(acos, acos)
INGOT_UNARY(atan, atan)
INGOT_UNARY(sinh, sinh)
INGOT_UNARY(cosh, cosh)
INGOT_UNARY(asinh, asinh)
INGOT_UNARY(acosh, acosh)
INGOT_UNARY(atanh, atanh)
INGOT_UNARY(expm1, expm1)
INGOT_UNARY(log1p, log1p)
INGOT_BINARY(rem, fmod)
INGOT_BINARY(pow, pow)

template <class T>
INGOT_INLINE T sigmoid(T x) {
  return 1 / (1 + exp(-x));
}

}  // namespace op

/// For results that end in 16 bits: these are good to about 20.
namespace fast {

INGOT_INLINE float div(float a, float b) { return approximate_quotient(a, b); }
INGOT_INLINE float exp(float x) { return approximate_exp2(x * kLog2E); }
INGOT_INLINE float sigmoid(float x) { return approximate_reciprocal(1 + exp(-x)); }
INGOT_INLINE float tanh(float x) { return ::fabsf(x) < 0x1p-7F ? x : 1 - 2 * sigmoid(-2 * x); }

/// A minimax fit of log2(erfc(t)) / t, which goes on falling for any t. Its relative error is
/// 2^-16, and 2^-11 in erfc for as long as that keeps GELU's tail in float16's normal range.
INGOT_INLINE float erf(float x) {
  const float t = ::fabsf(x);
  const float slope =
      (((-0.00247098925F * t + 0.027846301F) * t - 0.14693372F) * t - 0.918956876F) * t -
      1.62788486F;
  return ::copysignf(1 - approximate_exp2(slope * t), x);
}

/// For arguments in float16's range, where two floats are enough of π.
INGOT_INLINE float sin(float x) {
  // NOLINTBEGIN(modernize-use-std-numbers)
  const float turns = ::rintf(x * 0.318309886F);
  const float r = ::fmaf(turns, 8.74227801e-8F, ::fmaf(turns, -3.14159274F, x));
  // NOLINTEND(modernize-use-std-numbers)
  const float s = r * r;
  const float y = r + r * s * ((-0.000184899296F * s + 0.00831268305F) * s - 0.166657478F);
  return 2 * ::rintf(turns / 2) == turns ? y : -y;
}

}  // namespace fast
}  // namespace ingot
