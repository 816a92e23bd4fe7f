// Text formatting, with fmt's syntax and without the cost of its headers.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

namespace ingot {
namespace detail {

using FormatArgument = std::variant<bool, int64_t, uint64_t, double, std::string>;

std::string format(std::string_view pattern, std::initializer_list<FormatArgument> arguments);

template <class T>
FormatArgument format_argument(const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value;
  } else if constexpr (std::is_floating_point_v<T>) {
    return static_cast<double>(value);
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<int64_t>(value);
  } else if constexpr (std::is_unsigned_v<T>) {
    return static_cast<uint64_t>(value);
  } else if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    return std::string(std::string_view(value));
  } else if constexpr (requires { value.generic_string(); }) {
    return value.string();
  } else {
    return std::string(to_string(value));
  }
}

}  // namespace detail

/// Takes numbers, strings, paths, and anything that has a `to_string`. Ignores the locale.
template <class... Arguments>
std::string text(std::string_view pattern, const Arguments&... arguments) {
  return detail::format(pattern, {detail::format_argument(arguments)...});
}

/// None for an empty text.
std::vector<std::string> split(std::string_view whole, char separator);

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  std::string result;
  std::string_view before;
  for (const auto& item : items) {
    result += text("{}{}", before, item);
    before = separator;
  }
  return result;
}

}  // namespace ingot
