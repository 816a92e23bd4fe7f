// Text, which fmt formats. It takes any of Ingot's types that has a `to_string`.
#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

namespace ingot::detail {

/// It outranks the `to_string`s that take anything, such as fmt's own, and those that convert.
void to_string(const auto&) = delete;

template <class T>
concept HasToString = std::is_compound_v<T> && requires(const T& x) { to_string(x); };

}  // namespace ingot::detail

template <ingot::detail::HasToString T>
struct fmt::formatter<T> : formatter<string_view> {
  auto format(const T& value, format_context& context) const {
    return formatter<string_view>::format(to_string(value), context);
  }
};

namespace ingot {

/// None for an empty text.
std::vector<std::string> split(std::string_view whole, char separator);

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  std::string result;
  std::string_view before;
  for (const auto& item : items) {
    result += fmt::format("{}{}", before, item);
    before = separator;
  }
  return result;
}

}  // namespace ingot
