// The memory, libraries, threads and surroundings of support/os.h, on Windows.
#include "support/windows/text.h"

// It needs windows.h first.
#include <shellapi.h>

#include "support/error.h"
#include "support/os.h"

namespace ingot::os {
namespace {

std::string folder_of(HMODULE module) {
  return parent_folder(narrow_path(filled_by(
      [&](wchar_t* buffer, DWORD size) { return GetModuleFileNameW(module, buffer, size); })));
}

/// It also keeps it from being unloaded.
HMODULE own_module() {
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<const wchar_t*>(&own_module), &module);
  return module;
}

[[noreturn]] void cannot_copy_process() {
  fail(Fault::Unsupported, "this needs copies of the process, which Windows lacks: do it on Linux");
}

}  // namespace

std::shared_ptr<std::byte> reserve_pages(size_t size) {
  void* address = VirtualAlloc(nullptr, size, MEM_RESERVE, PAGE_NOACCESS);
  if (address == nullptr) throw std::bad_alloc();
  return {static_cast<std::byte*>(address),
          [](std::byte* start) { VirtualFree(start, 0, MEM_RELEASE); }};
}

void commit_pages(std::span<std::byte> pages) {
  if (VirtualAlloc(pages.data(), pages.size(), MEM_COMMIT, PAGE_READWRITE) == nullptr)
    throw std::bad_alloc();
}

TemporaryFolder::TemporaryFolder(std::string path) : path_(std::move(path)) {
  if (exists(path_)) fail(Fault::System, "'{}' is in the way: remove it", path_);
  if (const std::optional<std::string> reason = make_folders(path_))
    fail(Fault::System, "cannot make the folder '{}': {}", path_, *reason);
}
TemporaryFolder::~TemporaryFolder() { remove(path_); }

std::optional<Library> Library::open(const std::string& path, std::string* reason) {
  const bool is_bare = file_name(path) == path;
  // A damaged library would otherwise open a dialog.
  DWORD mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
  HMODULE module = LoadLibraryExW(
      (is_bare ? wide(path) : wide_path(path)).c_str(), nullptr,
      LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | (is_bare ? 0 : LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR));
  if (module == nullptr && reason != nullptr) *reason = fmt::format("{}: {}", path, last_error());
  SetThreadErrorMode(mode, nullptr);
  return module != nullptr ? std::optional(Library(module)) : std::nullopt;
}

void* Library::find(const char* symbol) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), symbol));
}

std::string Library::folder() const { return folder_of(static_cast<HMODULE>(handle_)); }

std::optional<std::string> environment(const char* name) {
  const std::wstring value = filled_by([&](wchar_t* buffer, DWORD size) {
    return GetEnvironmentVariableW(wide(name).c_str(), buffer, size);
  });
  return value.empty() ? std::nullopt : std::optional(narrow(value));
}

/// Those that were given are in a code page, which lacks most letters.
std::vector<std::string> arguments(int count, const char* const* /*given*/) {
  wchar_t** words = CommandLineToArgvW(GetCommandLineW(), &count);
  if (words == nullptr) throw std::bad_alloc();
  const std::shared_ptr<void> owner(static_cast<void*>(words), LocalFree);
  return transformed(std::span(words, count), narrow);
}

bool has_terminal() {
  HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
  DWORD mode = 0;
  return GetConsoleMode(console, &mode) != 0 &&
         SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

std::string own_folder() { return folder_of(own_module()); }
std::string user_cache_folder() { return environment("LOCALAPPDATA").value_or("."); }

void run_apart(const std::function<void()>& /*work*/) { cannot_copy_process(); }

void Channel::send(std::string_view /*message*/) const { cannot_copy_process(); }
void Channel::stop_sending() const { cannot_copy_process(); }
std::optional<std::string> Channel::receive() const { cannot_copy_process(); }
Child Child::start(const std::function<void(const Channel&)>& /*work*/) { cannot_copy_process(); }

void set_environment(const char* name, const std::string& value) {
  SetEnvironmentVariableW(wide(name).c_str(), wide(value).c_str());
}

int64_t process_id() { return GetCurrentProcessId(); }

/// Windows ends the other threads before it destroys the globals of a library that stays loaded.
void before_exit(void (* /*finish*/)()) { own_module(); }

int64_t free_memory() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  return GlobalMemoryStatusEx(&status) != 0 ? static_cast<int64_t>(status.ullAvailPhys) : INT64_MAX;
}

int processor_count() {
  return std::max(static_cast<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)), 1);
}

ThreadSlot::ThreadSlot(void (*destroy)(void*)) : key_(FlsAlloc(destroy)) { own_module(); }
void* ThreadSlot::get() const { return FlsGetValue(key_); }
void ThreadSlot::set(void* value) const { FlsSetValue(key_, value); }

}  // namespace ingot::os
