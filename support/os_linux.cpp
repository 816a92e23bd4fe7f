#include "support/os.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>

#include "support/error.h"

namespace ingot::os {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

/// `offset` is where they go. Writing past the process's limit would raise a signal that ends it.
void write_all(int descriptor, Bytes bytes, int64_t offset, const std::string& path) {
  if (rlimit limit{};
      getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + bytes.size() > limit.rlim_cur)
    fail(Fault::System, "cannot write '{}': {}", path, std::generic_category().message(EFBIG));
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail(Fault::System, "cannot write '{}': {}", path, last_error());
    bytes = bytes.subspan(written);
  }
}

}  // namespace

SharedBytes map_file(const std::string& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail(Fault::File, "cannot open '{}': {}", path, last_error());
  const std::unique_ptr<const int, void (*)(const int*)> closer(&descriptor,
                                                                [](const int* d) { close(*d); });
  struct stat status{};
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
    fail(Fault::File, "'{}' is not a file", path);
  }
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (address == MAP_FAILED) fail(Fault::System, "cannot map '{}': {}", path, last_error());
  return {{static_cast<const std::byte*>(address), size},
          std::shared_ptr<void>(address, [size](void* start) { munmap(start, size); })};
}

AtomicFile::AtomicFile(std::string path)
    : path_(std::move(path)),
      temporary_(text("{}.{}.partial", path_, gettid())),
      descriptor_(::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail(Fault::System, "cannot write '{}': {}", path_, last_error());
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  unlink(temporary_.c_str());
}

void AtomicFile::write(Bytes bytes) {
  write_all(descriptor_, bytes, lseek(descriptor_, 0, SEEK_CUR), path_);
}

void AtomicFile::commit() {
  // Renaming over a device or a pipe would replace it.
  struct stat status{};
  if (stat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    fail(Fault::System, "cannot write '{}': it exists and is not an ordinary file", path_);
  }
  if (close(std::exchange(descriptor_, -1)) != 0 ||
      ::rename(temporary_.c_str(), path_.c_str()) != 0) {
    fail(Fault::System, "cannot write '{}': {}", path_, last_error());
  }
}

std::unique_ptr<GrowingFile> GrowingFile::open(const std::string& path, bool must_be_new) {
  const int descriptor = ::open(
      path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (must_be_new ? O_EXCL : 0), 0666);
  if (descriptor < 0 && errno == EEXIST) return nullptr;
  if (descriptor < 0) fail(Fault::System, "cannot write '{}': {}", path, last_error());
  return std::unique_ptr<GrowingFile>(new GrowingFile(path, descriptor));
}

GrowingFile::GrowingFile(std::string path, Descriptor descriptor)
    : path_(std::move(path)), descriptor_(descriptor), size_(lseek(descriptor, 0, SEEK_END)) {}

GrowingFile::~GrowingFile() { close(descriptor_); }

void GrowingFile::write(Bytes bytes) {
  write_all(descriptor_, bytes, size_, path_);
  size_ += std::ssize(bytes);
}

FileLock::FileLock(const std::string& path, Kind kind)
    : descriptor_(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail(Fault::System, "cannot write '{}': {}", path, last_error());
  while (flock(descriptor_, kind == Kind::Shared ? LOCK_SH : LOCK_EX) != 0 && errno == EINTR) {
  }
}

FileLock::~FileLock() {
  flock(descriptor_, LOCK_UN);  // A child that was forked meanwhile would go on holding it.
  close(descriptor_);
}

std::optional<Library> Library::open(const std::string& path, std::string* reason) {
  if (void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return Library(handle);
  if (reason != nullptr) *reason = dlerror();
  return std::nullopt;
}

void* Library::find(const char* symbol) const { return dlsym(handle_, symbol); }

std::string Library::folder() const {
  link_map* map = nullptr;
  if (dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return ".";
  return parent_folder(map->l_name);
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::vector<std::string> arguments(int count, const char* const* given) {
  return {given, given + count};
}

bool has_terminal() { return isatty(STDERR_FILENO) != 0; }

std::string own_folder() {
  Dl_info info{};
  link_map* map = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_folder), &info, reinterpret_cast<void**>(&map),
          RTLD_DL_LINKMAP);
  const bool in_program = map == nullptr || *map->l_name == '\0';
  std::error_code ignored;
  return std::filesystem::canonical(in_program ? "/proc/self/exe" : map->l_name, ignored)
      .parent_path();
}

std::string user_cache_folder() {
  return environment("XDG_CACHE_HOME").value_or(environment("HOME").value_or(".") + "/.cache");
}

std::optional<std::string> make_folders(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  return error ? std::optional(error.message()) : std::nullopt;
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool is_link(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_symlink(path, ignored);
}

bool are_same_file(const std::string& a, const std::string& b) {
  std::error_code ignored;
  return std::filesystem::equivalent(a, b, ignored);
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored))
    names.push_back(entry.path().filename());
  return names;
}

std::string absolute(const std::string& path) { return std::filesystem::absolute(path); }
std::string system_path(const std::string& path) { return path; }

void remove(const std::string& path) {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

void rename(const std::string& from, const std::string& to) {
  if (::rename(from.c_str(), to.c_str()) != 0)
    fail(Fault::System, "cannot write '{}': {}", to, last_error());
}

void run_apart(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child < 0) fail(Fault::System, "cannot start a process: {}", last_error());
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    const int nowhere = ::open("/dev/null", O_WRONLY);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    try {
      work();
    } catch (...) {
      _exit(1);
    }
    _exit(0);
  }
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
}

int64_t process_id() { return getpid(); }

/// An exit destroys its own thread's variables first: before any global, even one that a compiler
/// has only just made. For an exit from another thread, `atexit` is the best that there is.
void before_exit(void (*finish)()) {
  struct Finisher {
    void (*call)();
    ~Finisher() { call(); }
  };
  if (gettid() == getpid()) thread_local const Finisher kFinisher{finish};
  std::atexit(finish);
}

int64_t free_memory() {
  std::ifstream table("/proc/meminfo");
  for (std::string word; table >> word;) {
    if (int64_t kilobytes = 0; word == "MemAvailable:" && table >> kilobytes)
      return kilobytes * 1024;
  }
  return INT64_MAX;
}

int processor_count() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

ThreadSlot::ThreadSlot(void (*destroy)(void*)) { pthread_key_create(&key_, destroy); }
void* ThreadSlot::get() const { return pthread_getspecific(key_); }
void ThreadSlot::set(void* value) const { pthread_setspecific(key_, value); }

}  // namespace ingot::os
