// The few small things that every part uses.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace ingot {

using Ints = std::vector<int64_t>;
using Bytes = std::span<const std::byte>;

/// Bytes, and whatever keeps them alive: a mapped file or an allocation.
struct SharedBytes {
  Bytes bytes;
  std::shared_ptr<const void> owner;

  static SharedBytes holding(std::vector<std::byte> data) {
    auto owner = std::make_shared<const std::vector<std::byte>>(std::move(data));
    return {*owner, owner};
  }
  [[nodiscard]] SharedBytes slice(size_t offset, size_t size) const {
    return {bytes.subspan(offset, size), owner};
  }
};

inline Bytes bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

inline std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// A visitor made of lambdas.
template <class... Cases>
struct Match : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Match(Cases...) -> Match<Cases...>;

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

template <class Range, class T>
bool contains(const Range& range, const T& value) {
  return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

template <class Range, class Function>
auto transformed(const Range& range, const Function& function) {
  std::vector<std::decay_t<decltype(function(*std::begin(range)))>> result;
  result.reserve(std::size(range));
  for (const auto& item : range) result.push_back(function(item));
  return result;
}

template <class T>
std::vector<T> concatenated(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Items [begin, end).
template <class T>
std::vector<T> part(const std::vector<T>& items, int64_t begin, int64_t end) {
  return {items.begin() + begin, items.begin() + end};
}

/// The integers [begin, end).
inline Ints count_up(int64_t begin, int64_t end) {
  Ints result;
  for (int64_t i = begin; i < end; ++i) result.push_back(i);
  return result;
}

template <class T>
std::vector<T> permuted(const std::vector<T>& items, const Ints& order) {
  return transformed(order, [&](int64_t i) { return items[i]; });
}

inline Ints inverse_permutation(const Ints& order) {
  Ints result(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) result[order[i]] = i;
  return result;
}

}  // namespace ingot
