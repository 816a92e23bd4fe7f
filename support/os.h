// Every call to the operating system. Paths are UTF-8.
#pragma once

#include <optional>
#include <string>

#include "support/basics.h"

namespace ingot::os {

/// Maps a whole file, read-only.
SharedBytes map_file(const std::string& path);

/// A file that appears whole at `commit`, or not at all.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(Bytes bytes);
  void commit();

 private:
  std::string path_;
  std::string temporary_;
  int descriptor_ = -1;
};

/// A shared library. It is never unloaded: drivers and compilers leave threads behind.
class Library {
 public:
  /// Gives nothing if it cannot be loaded, and says why in `reason`.
  static std::optional<Library> open(const std::string& path, std::string* reason = nullptr);

  [[nodiscard]] void* find(const char* symbol) const;
  [[nodiscard]] std::string folder() const;

  /// A function that must exist.
  template <class Function>
  [[nodiscard]] Function* function(const char* symbol) const {
    return reinterpret_cast<Function*>(require(symbol));
  }

 private:
  explicit Library(void* handle) : handle_(handle) {}
  [[nodiscard]] void* require(const char* symbol) const;

  void* handle_;
};

std::optional<std::string> environment(const char* name);

/// The folder of the library or program that holds this code.
std::string own_folder();
std::string user_cache_folder();
std::string parent_folder(const std::string& path);

/// Makes the folder and its parents if it can.
void make_folders(const std::string& path);

bool exists(const std::string& path);

int64_t process_id();
bool is_main_thread();

/// The host's memory that can be had without swapping.
int64_t free_memory();

/// The number of processors that this process may use.
int processor_count();

}  // namespace ingot::os
