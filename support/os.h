// Every call to the operating system. Paths are UTF-8.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "support/basics.h"

namespace ingot::os {

#ifdef _WIN32
constexpr bool kIsWindows = true;
#else
constexpr bool kIsWindows = false;
#endif

/// An open file: a descriptor, or a HANDLE.
using Descriptor = intptr_t;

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
  Descriptor descriptor_ = -1;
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
  GrowingFile(std::string path, Descriptor descriptor);

  std::string path_;
  Descriptor descriptor_;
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
  Descriptor descriptor_;
};

/// A shared library. A bare name is never looked for in the working folder. It is never unloaded:
/// drivers and compilers leave threads behind.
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
/// Those of `main`, in UTF-8.
std::vector<std::string> arguments(int count, const char* const* given);
/// Whether standard error is a terminal that takes ANSI escapes.
bool has_terminal();

/// The folder of the library or program that holds this code.
std::string own_folder();
std::string user_cache_folder();
std::string parent_folder(const std::string& path);
std::string file_name(const std::string& path);

/// Makes the folder and its parents, or else gives the reason why not.
std::optional<std::string> make_folders(const std::string& path);

bool exists(const std::string& path);
bool is_link(const std::string& path);
bool are_same_file(const std::string& a, const std::string& b);
/// Without the folder's own path. None if it cannot be read.
std::vector<std::string> names_in(const std::string& folder);
/// So that it means the same after the working folder has changed.
std::string absolute(const std::string& path);
/// As another library must pass it to the system, if it may be long.
std::string system_path(const std::string& path);
/// A file or a whole folder, if it can.
void remove(const std::string& path);
void rename(const std::string& from, const std::string& to);

/// Does the work in a copy of this process, which must have one thread, and waits for it. The copy
/// may crash, and what it prints is lost.
void run_apart(const std::function<void()>& work);

int64_t process_id();
/// Has `finish` called at the exit, before any global is destroyed, if other threads still run
/// then.
void before_exit(void (*finish)());

/// The host's memory that can be had without swapping.
int64_t free_memory();

/// The number of processors that this process may use.
int processor_count();

/// A pointer for each thread, which starts as null. It is never given back.
class ThreadSlot {
 public:
  explicit ThreadSlot(void (*destroy)(void*));

  [[nodiscard]] void* get() const;
  void set(void* value) const;

 private:
  uint32_t key_ = 0;
};

/// One for each type and thread. MinGW frees a `thread_local` before it runs the destructor, so
/// those are only for trivial types.
template <class T>
T& of_this_thread() {
  static const ThreadSlot kSlot([](void* value) { delete static_cast<T*>(value); });
  if (kSlot.get() == nullptr) kSlot.set(new T);
  return *static_cast<T*>(kSlot.get());
}

}  // namespace ingot::os
