// The memory, libraries, threads and surroundings of support/os.h, on Linux.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>

#include "support/error.h"
#include "support/linux/errors.h"
#include "support/os.h"

namespace ingot::os {
namespace {

pid_t copy_process() {
  const pid_t child = fork();
  if (child < 0) fail(Fault::System, "cannot start a process: {}", last_error());
  return child;
}

void wait_for(pid_t child) {
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
}

pid_t start_silent_copy(const std::function<void()>& work) {
  if (const pid_t child = copy_process(); child != 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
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

}  // namespace

std::shared_ptr<std::byte> reserve_pages(size_t size) {
  void* address = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) throw std::bad_alloc();
  madvise(address, size, MADV_HUGEPAGE);  // Faults of 4 KiB cost more than the copy into them.
  return {static_cast<std::byte*>(address), [size](std::byte* start) { munmap(start, size); }};
}

void commit_pages(std::span<std::byte> pages) {
  if (mprotect(pages.data(), pages.size(), PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
}

/// A janitor waits, out of the terminal's reach, for the end of a pipe that only this process and
/// its copies hold open.
TemporaryFolder::TemporaryFolder(std::string path) : path_(std::move(path)) {
  std::array<int, 2> ends{};
  if (exists(path_)) fail(Fault::System, "'{}' is in the way: remove it", path_);
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    fail(Fault::System, "cannot start a process: {}", last_error());
  const pid_t janitor = copy_process();
  if (janitor == 0) {
    setsid();
    close(ends[1]);
    for (char nothing = 0; ::read(ends[0], &nothing, 1) < 0 && errno == EINTR;) {
    }
    remove(path_);
    _exit(0);
  }
  close(ends[0]);
  remove_ = [janitor, pipe = ends[1]] {
    close(pipe);
    wait_for(janitor);
  };
  if (const std::optional<std::string> reason = make_folders(path_, Access::OwnerOnly)) {
    remove_();
    fail(Fault::System, "cannot make the folder '{}': {}", path_, *reason);
  }
}

TemporaryFolder::~TemporaryFolder() { remove_(); }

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

void run_apart(const std::function<void()>& work) { wait_for(start_silent_copy(work)); }

void Channel::send(std::string_view message) const {
  const uint64_t size = message.size();
  const std::string whole =
      std::string(text_of(std::as_bytes(std::span(&size, 1)))).append(message);
  for (std::string_view rest = whole; !rest.empty();) {
    const ssize_t sent = ::send(static_cast<int>(*socket_), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    rest.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

void Channel::stop_sending() const { shutdown(static_cast<int>(*socket_), SHUT_WR); }

std::optional<std::string> Channel::receive() const {
  const auto fill = [&](std::span<std::byte> rest) {
    while (!rest.empty()) {
      const ssize_t got = ::read(static_cast<int>(*socket_), rest.data(), rest.size());
      if (got == 0 || (got < 0 && errno != EINTR)) return false;
      rest = rest.subspan(std::max<ssize_t>(got, 0));
    }
    return true;
  };
  uint64_t size = 0;
  if (!fill(std::as_writable_bytes(std::span(&size, 1)))) return std::nullopt;
  std::string message(size, '\0');
  return fill(std::as_writable_bytes(std::span(message))) ? std::optional(message) : std::nullopt;
}

Child Child::start(const std::function<void(const Channel&)>& work) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail(Fault::System, "cannot start a process: {}", last_error());
  const auto channel_on = [](int end) {
    return Channel({new Descriptor(end), [](const Descriptor* x) {
                      close(static_cast<int>(*x));
                      delete x;
                    }});
  };
  const Channel own = channel_on(ends[0]);
  const Channel other = channel_on(ends[1]);
  const pid_t child = start_silent_copy([&] { work(other); });
  return {own, {nullptr, [child](const void*) {
                  kill(child, SIGKILL);
                  wait_for(child);
                }}};
}

void set_environment(const char* name, const std::string& value) { setenv(name, value.c_str(), 1); }

int64_t process_id() { return getpid(); }

/// An exit destroys its own thread's variables first: before any global, even one that a compiler
/// has only just made. For an exit from another thread, `atexit` is the best that there is.
void before_exit(void (*finish)()) {
  struct Finisher {
    void (*call)();
    ~Finisher() { call(); }
  };
  if (syscall(SYS_gettid) == getpid()) thread_local const Finisher kFinisher{finish};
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
