// Between Ingot's UTF-8 and the wide calls of Windows.
#pragma once

#include <windows.h>

#include <string>

namespace ingot::os {

std::wstring wide(std::string_view text);
std::string narrow(std::wstring_view text);
/// Absolute, and marked so that it may be longer than 260 characters.
std::wstring wide_path(const std::string& path);
/// Without that mark.
std::string narrow_path(std::wstring_view path);

/// The system's words for the last call's failure.
std::string last_error();

/// For calls that fill a buffer and give its length, or no less than its size if it is too small.
template <class Fill>
std::wstring filled_by(const Fill& fill) {
  for (std::wstring buffer(MAX_PATH, 0);; buffer.resize(2 * buffer.size())) {
    const DWORD length = fill(buffer.data(), static_cast<DWORD>(buffer.size()));
    if (length < buffer.size()) return buffer.substr(0, length);
  }
}

}  // namespace ingot::os
