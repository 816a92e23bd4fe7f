// An item is an element's key and its place, as one number. No two are equal, so any way to sort
// them is stable.
#pragma once

#include "math.cuh"

namespace ingot {

struct alignas(16) WideItem {
  uint64 key;
  uint64 place;

  INGOT_INLINE bool operator<(const WideItem& other) const {
    return key < other.key || (key == other.key && place < other.place);
  }
};

/// Config: Element; kDescends; kItemBytes, half of which hold the key.
template <class Config>
struct Items {
  using T = typename Config::Element;
  using Item =
      Either<Config::kItemBytes == 4, uint32, Either<Config::kItemBytes == 8, uint64, WideItem>>;
  using Key = Either<sizeof(T) == 1, uint8,
                     Either<sizeof(T) == 2, uint16, Either<sizeof(T) == 4, uint32, uint64>>>;
  static constexpr int kHalf = 4 * Config::kItemBytes;
  static constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);

  /// Keys rise as elements do. Both zeros have one key, and all NaNs the largest.
  static INGOT_INLINE Key key_of(Register<T> x) {
    const auto bits = bit_cast<Key>(narrow<T>(x));
    if constexpr (kIsReal<Register<T>>) {
      const Key magnitude = bits & (kSign - 1);
      return op::is_nan(x) ? ~Key{} : bits >= kSign ? kSign - magnitude : kSign + magnitude;
    } else {
      return static_cast<Register<T>>(-1) < 1 ? bits ^ kSign : bits;
    }
  }

  static INGOT_INLINE Item make(Register<T> x, uint64 place) {
    const Key key = Config::kDescends ? ~key_of(x) : key_of(x);
    if constexpr (kIsSame<Item, WideItem>) {
      return {key, place};
    } else {
      return Item{key} << kHalf | static_cast<unsigned>(place);
    }
  }

  /// What fills a chunk up. No item comes after it.
  static INGOT_INLINE Item last() {
    if constexpr (kIsSame<Item, WideItem>) {
      return {~uint64{}, ~uint64{}};
    } else {
      return ~Item{};
    }
  }

  static INGOT_INLINE int64 place_of(Item item) {
    if constexpr (kIsSame<Item, WideItem>) {
      return item.place;
    } else {
      return item & ((Item{1} << kHalf) - 1);
    }
  }
};

}  // namespace ingot
