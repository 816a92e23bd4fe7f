// How SQLite reaches a file by any path that the system takes. By itself it stops at 512 bytes on
// Linux, and at 260 characters on Windows.
#pragma once

#include <memory>
#include <string>

namespace ingot::runtime_cache {

struct Location {
  std::string name;
  const char* vfs = nullptr;
  std::shared_ptr<void> folder{};  ///< The name holds for as long as this lives.
};

Location locate(const std::string& path);

}  // namespace ingot::runtime_cache
