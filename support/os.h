// Every call to the operating system. Paths are UTF-8.
#pragma once

#include <functional>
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

/// A file that only grows. What `write` has taken outlives a crash of the process.
class GrowingFile {
 public:
  /// Null if `must_be_new` and it exists.
  static std::unique_ptr<GrowingFile> open(const std::string& path, bool must_be_new);
  ~GrowingFile();
  GrowingFile(const GrowingFile&) = delete;
  GrowingFile& operator=(const GrowingFile&) = delete;

  void write(Bytes bytes);
  [[nodiscard]] int64_t size() const { return size_; }

 private:
  GrowingFile(std::string path, int descriptor);

  std::string path_;
  int descriptor_;
  int64_t size_;
};

/// Keeps other processes that ask for it waiting, for as long as it lives. It makes the file.
class FileLock {
 public:
  enum class Kind : uint8_t { Shared, Exclusive };

  FileLock(const std::string& path, Kind kind);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

 private:
  int descriptor_;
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
bool is_link(const std::string& path);
/// Without the folder's own path. None if it cannot be read.
std::vector<std::string> names_in(const std::string& folder);
/// So that it means the same after the working folder has changed.
std::string absolute(const std::string& path);
/// A file or a whole folder, if it can.
void remove(const std::string& path);
void rename(const std::string& from, const std::string& to);

/// Does the work in a copy of this process, which must have one thread, and waits for it. The copy
/// may crash, and what it prints is lost.
void run_apart(const std::function<void()>& work);

int64_t process_id();
bool is_main_thread();

/// The host's memory that can be had without swapping.
int64_t free_memory();

/// The number of processors that this process may use.
int processor_count();

}  // namespace ingot::os
