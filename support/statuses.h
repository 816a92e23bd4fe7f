// What a C ABI makes of failures, and of null pointers.
#pragma once

#include <span>

#include "ingot/ingot.h"
#include "support/error.h"

namespace ingot {

ingot_status status_of(Fault fault);

struct Failure {
  ingot_status status;
  const char* message;  ///< It lives as long as the exception.
};

/// Of the exception that is being handled.
Failure current_failure() noexcept;

template <class T>
T& required(T* pointer, std::string_view what) {
  check(pointer != nullptr, "the {} is null", what);
  return *pointer;
}

inline std::string required(const char* string, std::string_view what) {
  check(string != nullptr, "the {} is null", what);
  return string;
}

template <class T>
std::span<T> required(T* first, size_t count, std::string_view what) {
  check(first != nullptr || count == 0, "the {} is null", what);
  return {first, count};
}

}  // namespace ingot
