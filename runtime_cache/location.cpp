#include "runtime_cache/location.h"

#include <sqlite3.h>

#include <cstdio>
#include <filesystem>

#include "support/os.h"
#include "support/text.h"

namespace ingot::runtime_cache {
namespace {

/// The usual VFS, but it takes names as they are, and follows no links in them. One that merely
/// allowed longer names would overrun SQLite's fixed buffers.
const char* literal_vfs() {
  static const char* const kName = [] {
    static sqlite3_vfs vfs = *sqlite3_vfs_find(nullptr);
    vfs.zName = "ingot-literal";
    vfs.xFullPathname = [](sqlite3_vfs*, const char* name, int size, char* full) {
      sqlite3_snprintf(size, full, "%s", name);
      return SQLITE_OK;
    };
    sqlite3_vfs_register(&vfs, 0);
    return vfs.zName;
  }();
  return kName;
}

bool fits(const std::string& path) {
  return std::ssize(path + "-journal") < sqlite3_vfs_find(nullptr)->mxPathname;
}

}  // namespace

Location locate(const std::string& path) {
  if (os::kIsWindows) return {path, "win32-longpath"};
  if (path == ":memory:") return {path};
  std::error_code error;
  const std::string given = os::absolute(path);
  const std::string real = std::filesystem::weakly_canonical(given, error).string();
  if (error || (fits(given) && fits(real))) return {path};

  // An open folder has a short name, by which the journal is found too.
  std::FILE* folder = std::fopen(os::parent_folder(real).c_str(), "re");
  if (folder == nullptr) return {path};
  return {fmt::format("/proc/self/fd/{}/{}", fileno(folder), os::file_name(real)),
          literal_vfs(),
          {folder, std::fclose}};
}

}  // namespace ingot::runtime_cache
