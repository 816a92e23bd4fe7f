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

/// Who may use a file or a folder that is made.
enum class Access : uint8_t { Usual, OwnerOnly };

/// Memory that costs nothing, and must not be touched, until it is committed.
std::shared_ptr<std::byte> reserve_pages(size_t size);
/// `pages` starts at a multiple of 64 KiB from the start of its reservation.
void commit_pages(std::span<std::byte> pages);

/// What tells one state of a file from the next. Times are nanoseconds since 1970.
struct FileStamp {
  uint64_t device = 0;
  uint64_t number = 0;
  int64_t size = 0;
  int64_t written = 0;
  int64_t changed = 0;  ///< Also by renaming, and by setting `written` back.

  bool operator==(const FileStamp&) const = default;
};

/// A file that is read as it was when it was opened, or not at all. Files are never mapped: another
/// program could then change their bytes after they were checked, or end this one with SIGBUS.
class InputFile {
 public:
  /// One that is growing may gain bytes at its end meanwhile.
  enum class Kind : uint8_t { Finished, Growing };

  explicit InputFile(std::string path, Kind kind = Kind::Finished);

  /// From when it was opened.
  [[nodiscard]] const FileStamp& stamp() const { return stamp_; }
  /// Fails unless that is `stamp`.
  void expect(const FileStamp& stamp) const;

  void read(int64_t offset, std::span<std::byte> bytes) const;
  [[nodiscard]] SharedBytes read(int64_t offset, int64_t size) const;
  [[nodiscard]] SharedBytes read_all() const { return read(0, stamp_.size); }

 private:
  [[nodiscard]] FileStamp current_stamp() const;
  /// Gives how many it read, which is zero at the end.
  [[nodiscard]] size_t read_some(int64_t offset, std::span<std::byte> bytes) const;
  [[noreturn]] void fail_as_changed() const;

  std::string path_;
  Kind kind_;
  std::shared_ptr<const Descriptor> descriptor_;
  FileStamp stamp_;
};

/// A copy of a whole file. support/lazy_file.h reads only the parts that are wanted.
inline SharedBytes read_file(const std::string& path) { return InputFile(path).read_all(); }

/// A file that appears whole at `commit`, or not at all, even if the process is killed. It takes
/// the permissions of a file that it replaces. A symbolic link stays, and its target is replaced.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path, Access access = Access::Usual);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(Bytes bytes);
  void commit();

 private:
  std::string path_;
  std::string target_;     ///< Where the path leads.
  std::string temporary_;  ///< Empty while it has no name.
  Descriptor descriptor_ = -1;
};

/// A file that only grows, and is its owner's alone. What `write` has taken outlives a crash of the
/// process.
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

/// Keeps other processes that ask for it waiting, for as long as it lives. It makes the file,
/// for its owner alone.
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

/// A new folder that goes when this does. On Linux it is for its owner alone, and also goes when
/// the process is killed. As with `run_apart`, the process must have one thread.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(std::string path);
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
  std::function<void()> remove_;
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

/// Makes the folder and its parents, or else gives the reason why not. `access` is for the folder
/// itself, if it is new.
std::optional<std::string> make_folders(const std::string& path, Access access = Access::Usual);

/// For a program, not a library: raises the limit of open files as far as it may go.
void allow_many_open_files();

bool exists(const std::string& path);
bool is_folder(const std::string& path);
/// Whether a folder lists the file, as none does for memory that has a descriptor.
bool is_in_a_folder(const std::string& path);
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

/// One end of a connection between two processes.
class Channel {
 public:
  explicit Channel(std::shared_ptr<const Descriptor> socket) : socket_(std::move(socket)) {}

  /// What the other end no longer listens to is lost.
  void send(std::string_view message) const;
  void stop_sending() const;
  /// Waits. Gives nothing once the other end has stopped, or its process has ended.
  [[nodiscard]] std::optional<std::string> receive() const;

 private:
  std::shared_ptr<const Descriptor> socket_;
};

/// As `run_apart`, but the copy works meanwhile, and is killed when the last copy of this goes.
struct Child {
  static Child start(const std::function<void(const Channel&)>& work);

  Channel channel;
  std::shared_ptr<const void> life;
};

/// The process must have one thread.
void set_environment(const char* name, const std::string& value);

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
