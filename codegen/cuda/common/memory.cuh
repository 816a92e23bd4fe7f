// Loads and stores of elements and of vectors, converting between memory's types and registers'.
#pragma once

#include "intrinsics.cuh"

namespace ingot {

template <class T>
INGOT_INLINE auto widen(T x) {
  if constexpr (kIsSame<T, half>) {
    return half_to_float(static_cast<uint16>(x));
  } else if constexpr (kIsSame<T, bfloat16>) {
    return bit_cast<float>(static_cast<unsigned>(x) << 16);
  } else if constexpr (kIsSame<T, boolean>) {
    return x != boolean{};
  } else {
    return x;
  }
}

template <class T>
using Register = decltype(widen(T{}));

template <class T>
INGOT_INLINE T narrow(Register<T> x) {
  if constexpr (kIs16BitFloat<T>) {
    return static_cast<T>(static_cast<uint16>(pack<T>(x, 0)));
  } else {
    return static_cast<T>(x);
  }
}

/// A vector as it lay in memory. Narrow elements stay packed in words until they are used.
template <class T, int kCount>
struct Packed {
  static constexpr int kPerWord = sizeof(T) < 4 && sizeof(T) * kCount >= 4 ? 4 / sizeof(T) : 1;

  static auto storage() {
    if constexpr (kPerWord > 1) {
      return Words<kCount / kPerWord>{};
    } else {
      return Vector<T, kCount>{};
    }
  }
  using Storage = decltype(storage());

  INGOT_INLINE Register<T> operator[](int lane) const {
    if constexpr (kPerWord > 1) {
      constexpr unsigned kBits = 32 / kPerWord;
      const unsigned word = bits.at[lane / kPerWord] >> (lane % kPerWord * kBits);
      return widen(static_cast<T>(word & ((1U << kBits) - 1)));
    } else {
      return widen(bits.at[lane]);
    }
  }

  Storage bits;
};

template <class T>
INGOT_INLINE Register<T> load(const T* address, bool guard = true) {
  return widen(guard ? read(address) : T{});
}

template <int kCount, class T>
INGOT_INLINE Packed<T, kCount> load_vector(const T* address, bool guard = true) {
  using Storage = typename Packed<T, kCount>::Storage;
  Packed<T, kCount> vector{};
  if (guard) vector.bits = read(reinterpret_cast<const Storage*>(address));
  return vector;
}

/// As `load_vector`, by `read_once`.
template <int kCount, class T>
INGOT_INLINE Packed<T, kCount> stream_vector(const T* address, bool guard = true) {
  Words<4> words{};
  if (guard) words = read_once(reinterpret_cast<const Words<4>*>(address));
  return bit_cast<Packed<T, kCount>>(words);
}

/// Shorter vectors, read as one.
template <class Part, int kInPart, int kParts>
struct Joined {
  INGOT_INLINE auto operator[](int lane) const { return parts[lane / kInPart][lane % kInPart]; }

  Part parts[kParts];
};

template <class T, int kCount, class... Rest>
INGOT_INLINE auto joined(const Packed<T, kCount>& first, const Rest&... rest) {
  return Joined<Packed<T, kCount>, kCount, 1 + sizeof...(Rest)>{{first, rest...}};
}

INGOT_INLINE Words<4> load_piece(Piece piece) {
  return load_vector<4>(static_cast<const unsigned*>(piece.address), piece.is_valid).bits;
}

template <class T>
INGOT_INLINE void store(T* address, Register<T> value, bool guard = true) {
  if (guard) write(address, narrow<T>(value));
}

/// A vector as it will lie in memory.
template <class T, int kCount>
INGOT_INLINE auto narrow_vector(const Vector<Register<T>, kCount>& values) {
  if constexpr (kIs16BitFloat<T>) {
    Words<kCount / 2> words;
#pragma unroll
    for (int i = 0; i < kCount / 2; ++i)
      words.at[i] = pack<T>(values.at[2 * i], values.at[2 * i + 1]);
    return words;
  } else {
    Vector<T, kCount> vector;
#pragma unroll
    for (int i = 0; i < kCount; ++i) vector.at[i] = narrow<T>(values.at[i]);
    return vector;
  }
}

template <class T, int kCount>
INGOT_INLINE void store_vector(T* address, const Vector<Register<T>, kCount>& values,
                               bool guard = true) {
  auto vector = narrow_vector<T>(values);
  if (guard) write(reinterpret_cast<decltype(vector)*>(address), vector);
}

/// An aligned vector, of which a row's last has only some lanes.
template <class T, int kCount>
INGOT_INLINE void store_lanes(T* address, const Vector<Register<T>, kCount>& values,
                              const Vector<bool, kCount>& guards) {
  bool is_whole = true;
#pragma unroll
  for (const bool guard : guards.at) is_whole = is_whole && guard;
  if (is_whole) return store_vector(address, values);
#pragma unroll
  for (int i = 0; i < kCount; ++i) store(address + i, values.at[i], guards.at[i]);
}

template <int kFirst, int kCount, class T, int kAll>
INGOT_INLINE Vector<T, kCount> lanes_of(const Vector<T, kAll>& all) {
  Vector<T, kCount> part;
#pragma unroll
  for (int i = 0; i < kCount; ++i) part.at[i] = all.at[kFirst + i];
  return part;
}

template <class T, class Index, int kCount>
INGOT_INLINE void scatter(T* buffer, const Vector<Index, kCount>& offsets,
                          const Vector<Register<T>, kCount>& values,
                          const Vector<bool, kCount>& guards) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) store(buffer + offsets.at[i], values.at[i], guards.at[i]);
}

/// An index that came from data. See Position, in codegen/spec/expr.h.
INGOT_INLINE int64 checked_position(int64 index, int64 extent, bool guard, unsigned* fault,
                                    unsigned number) {
  if (index < 0) index += extent;
  if (static_cast<uint64>(index) < static_cast<uint64>(extent)) return index;
  if (guard) write(fault, number);
  return extent;
}

}  // namespace ingot
