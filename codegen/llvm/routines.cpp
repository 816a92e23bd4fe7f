#include "codegen/llvm/routines.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>

#include "codegen/llvm/fourier.h"

namespace ingot::codegen::llvm_module {
namespace {

/// Keys rise as elements do. Both zeros have one key, and all NaNs the largest.
template <class T>
uint64_t key_of(T x) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    const auto magnitude = std::bit_cast<uint64_t>(std::abs(static_cast<double>(x)));
    return std::isnan(x) ? UINT64_MAX : x < 0 ? kSign - magnitude : kSign + magnitude;
  } else {
    return static_cast<uint64_t>(x) ^ (std::is_signed_v<T> ? kSign : 0);
  }
}

using Item = std::pair<uint64_t, int64_t>;  ///< A key and a place.

/// Collects the items that come before the last that is wanted so far. Whenever they are twice too
/// many it selects among them, so the time is linear.
template <class T>
void sort(const T* x, int64_t* places, Item* items, int64_t length, int64_t wanted,
          int64_t descends) {
  const int64_t room = std::max<int64_t>(2 * wanted, 128);
  Item bound{UINT64_MAX, INT64_MAX};
  int64_t count = 0;
  const auto select = [&] {
    std::nth_element(items, items + wanted - 1, items + count);
    bound = items[wanted - 1];
    count = wanted;
  };
  for (int64_t i = 0; i < length; ++i) {
    const Item item{descends != 0 ? ~key_of(x[i]) : key_of(x[i]), i};
    if (item >= bound) continue;
    items[count++] = item;
    if (count == room) select();
  }
  if (count > wanted) select();
  std::sort(items, items + count);
  std::transform(items, items + count, places, [](const Item& item) { return item.second; });
}

/// `kind` is a Scan::Kind. Integers come unsigned, so they wrap. Floats are totalled as doubles, so
/// that a long row loses no more than a tree of sums would.
template <class T>
void scan(const T* x, T* y, void* /*spare*/, int64_t length, int64_t kind, int64_t is_exclusive) {
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  const auto run = [&](Total total, const auto& combine) {
    for (int64_t i = 0; i < length; ++i) {
      const Total next = combine(total, x[i]);
      y[i] = static_cast<T>(is_exclusive != 0 ? total : next);
      total = next;
    }
  };
  if (kind == 0) return run(0, std::plus<Total>());
  if (kind == 1) return run(1, std::multiplies<Total>());
  if constexpr (std::is_floating_point_v<T>) {
    run(-HUGE_VAL, [](double a, double b) {
      return (a > b ? a : b) + std::log1p(a == b ? 1 : std::exp(-std::abs(a - b)));
    });
  }
}

void compact(const uint8_t* flags, int64_t* places, void* /*spare*/, int64_t length,
             int64_t wanted) {
  for (int64_t i = 0, count = 0; i < length && count < wanted; ++i) {
    places[count] = i;
    count += flags[i];
  }
}

template <class T>
struct Box {
  T left, top, right, bottom, area;

  [[nodiscard]] bool covers(const Box& other, T threshold) const {
    const T width = std::min(right, other.right) - std::max(left, other.left);
    const T height = std::min(bottom, other.bottom) - std::max(top, other.top);
    const T shared = std::max(width, T{}) * std::max(height, T{});
    return (shared > 0 || threshold < 0) && shared / (area + other.area - shared) > threshold;
  }
};

/// The boxes are in order, and the eligible ones come first.
template <class T>
void nms(const T* low, const T* high, const uint8_t* is_eligible, const T* threshold,
         int64_t* places, Box<T>* kept, int64_t boxes, int64_t wanted) {
  int64_t count = 0;
  for (int64_t i = 0; i < boxes && is_eligible[i] != 0 && count < wanted; ++i) {
    Box<T> box{low[2 * i], low[2 * i + 1], high[2 * i], high[2 * i + 1], 0};
    box.area = (box.right - box.left) * (box.bottom - box.top);
    const auto covers = [&](const Box<T>& earlier) { return earlier.covers(box, *threshold); };
    if (std::any_of(kept, kept + count, covers)) continue;
    kept[count] = box;
    places[count++] = i;
  }
  std::fill(places + count, places + wanted, boxes);
}

}  // namespace

std::vector<Routine> routines() {
  const auto named = [](const char* name, auto* function) {
    return Routine{name, reinterpret_cast<void*>(function)};
  };
  return {named("sort.float32", sort<float>),  named("sort.float64", sort<double>),
          named("sort.int64", sort<int64_t>),  named("sort.uint64", sort<uint64_t>),
          named("scan.float32", scan<float>),  named("scan.float64", scan<double>),
          named("scan.int64", scan<uint64_t>), named("scan.uint64", scan<uint64_t>),
          named("compact.bool", compact),      named("nms.float32", nms<float>),
          named("nms.float64", nms<double>),   named("fft.plan", plan_fft),
          named("fft.float32", fft<float>),    named("fft.float64", fft<double>)};
}

}  // namespace ingot::codegen::llvm_module
