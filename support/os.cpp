// What is the same on every system.
#include "support/os.h"

#include "support/error.h"

namespace ingot::os {
namespace {

constexpr std::string_view kSeparators = kIsWindows ? "/\\" : "/";

}  // namespace

void* Library::require(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) {
    fail(Fault::Device, "a library in '{}' lacks {}: install a newer one", folder(), symbol);
  }
  return address;
}

std::string parent_folder(const std::string& path) {
  const size_t end = path.find_last_of(kSeparators);
  if (end == std::string::npos) return ".";
  const bool is_root = end == 0 || (kIsWindows && path[end - 1] == ':');
  return path.substr(0, is_root ? end + 1 : end);
}

std::string file_name(const std::string& path) {
  return path.substr(path.find_last_of(kSeparators) + 1);
}

}  // namespace ingot::os
