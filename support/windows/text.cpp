#include "support/windows/text.h"

#include <array>

namespace ingot::os {
namespace {

constexpr std::wstring_view kMark = LR"(\\?\)";
constexpr std::wstring_view kShareMark = LR"(\\?\UNC\)";
constexpr std::wstring_view kDevice = LR"(\\.\)";
constexpr std::wstring_view kShare = LR"(\\)";

}  // namespace

std::wstring wide(std::string_view text) {
  std::wstring result(text.size(), 0);
  result.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), static_cast<int>(text.size()),
                                    result.data(), static_cast<int>(result.size())));
  return result;
}

std::string narrow(std::wstring_view text) {
  std::string result(3 * text.size(), 0);
  result.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()),
                                    result.data(), static_cast<int>(result.size()), nullptr,
                                    nullptr));
  return result;
}

std::wstring wide_path(const std::string& path) {
  const std::wstring given = wide(path);
  std::wstring full = filled_by([&](wchar_t* buffer, DWORD size) {
    return GetFullPathNameW(given.c_str(), size, buffer, nullptr);
  });
  if (full.empty() || full.starts_with(kMark) || full.starts_with(kDevice)) return full;
  return full.starts_with(kShare) ? full.replace(0, kShare.size(), kShareMark)
                                  : full.insert(0, kMark);
}

std::string narrow_path(std::wstring_view path) {
  if (path.starts_with(kShareMark)) return narrow(kShare) + narrow(path.substr(kShareMark.size()));
  return narrow(path.starts_with(kMark) ? path.substr(kMark.size()) : path);
}

std::string last_error() {
  const DWORD code = GetLastError();
  std::array<wchar_t, 512> words{};
  FormatMessageW(
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK,
      nullptr, code, 0, words.data(), words.size(), nullptr);
  const std::string message = narrow(words.data());
  return message.empty() ? "error " + std::to_string(code)
                         : message.substr(0, message.find_last_not_of(". \r\n") + 1);
}

}  // namespace ingot::os
