// The files and folders of support/os.h, on Windows.
#include <utility>

#include "support/error.h"
#include "support/os.h"
#include "support/windows_text.h"

namespace ingot::os {
namespace {

constexpr Descriptor kClosed = -1;

HANDLE handle_of(Descriptor descriptor) { return reinterpret_cast<HANDLE>(descriptor); }

/// As on Linux, others may write, rename and remove it meanwhile.
Descriptor open_file(const std::string& path, DWORD access, DWORD disposition, DWORD flags = 0) {
  return reinterpret_cast<Descriptor>(CreateFileW(
      wide_path(path).c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
      nullptr, disposition, flags, nullptr));
}

std::shared_ptr<void> closing(Descriptor descriptor) {
  return {handle_of(descriptor), CloseHandle};
}

int64_t size_of_file(Descriptor descriptor) {
  LARGE_INTEGER size{};
  GetFileSizeEx(handle_of(descriptor), &size);
  return size.QuadPart;
}

[[noreturn]] void cannot_write(const std::string& path) {
  fail(Fault::System, "cannot write '{}': {}", path, last_error());
}

void write_all(Descriptor descriptor, Bytes bytes, const std::string& path) {
  constexpr size_t kMostAtOnce = 16 << 20;
  while (!bytes.empty()) {
    DWORD written = 0;
    if (WriteFile(handle_of(descriptor), bytes.data(),
                  static_cast<DWORD>(std::min(bytes.size(), kMostAtOnce)), &written, nullptr) == 0)
      cannot_write(path);
    bytes = bytes.subspan(written);
  }
}

bool has_attribute(const std::string& path, DWORD attribute) {
  const DWORD all = GetFileAttributesW(wide_path(path).c_str());
  return all != INVALID_FILE_ATTRIBUTES && (all & attribute) != 0;
}

bool is_folder(const std::string& path) { return has_attribute(path, FILE_ATTRIBUTE_DIRECTORY); }

bool move(const std::string& from, const std::string& to) {
  return MoveFileExW(wide_path(from).c_str(), wide_path(to).c_str(), MOVEFILE_REPLACE_EXISTING) !=
         0;
}

std::string beside(const std::string& path, std::string_view suffix) {
  return text("{}.{}.{}", path, int64_t{GetCurrentThreadId()}, suffix);
}

}  // namespace

SharedBytes map_file(const std::string& path) {
  if (is_folder(path)) fail(Fault::File, "'{}' is not a file", path);
  const Descriptor file = open_file(path, GENERIC_READ, OPEN_EXISTING);
  if (file == kClosed) fail(Fault::File, "cannot open '{}': {}", path, last_error());
  const std::shared_ptr<void> owner = closing(file);
  if (GetFileType(owner.get()) != FILE_TYPE_DISK) fail(Fault::File, "'{}' is not a file", path);
  const auto size = static_cast<size_t>(size_of_file(file));
  if (size == 0) return {};
  const std::unique_ptr<void, decltype(&CloseHandle)> mapping(
      CreateFileMappingW(owner.get(), nullptr, PAGE_READONLY, 0, 0, nullptr), CloseHandle);
  void* address = mapping ? MapViewOfFile(mapping.get(), FILE_MAP_READ, 0, 0, size) : nullptr;
  if (address == nullptr) fail(Fault::System, "cannot map '{}': {}", path, last_error());
  return {{static_cast<const std::byte*>(address), size},
          std::shared_ptr<void>(address, UnmapViewOfFile)};
}

AtomicFile::AtomicFile(std::string path)
    : path_(std::move(path)),
      temporary_(beside(path_, "partial")),
      descriptor_(open_file(temporary_, GENERIC_WRITE, CREATE_ALWAYS)) {
  if (descriptor_ == kClosed) cannot_write(path_);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ != kClosed) CloseHandle(handle_of(descriptor_));
  remove(temporary_);
}

void AtomicFile::write(Bytes bytes) { write_all(descriptor_, bytes, path_); }

void AtomicFile::commit() {
  if (CloseHandle(handle_of(std::exchange(descriptor_, kClosed))) == 0) cannot_write(path_);
  rename(temporary_, path_);
}

std::unique_ptr<GrowingFile> GrowingFile::open(const std::string& path, bool must_be_new) {
  const Descriptor file = open_file(path, FILE_APPEND_DATA | FILE_READ_ATTRIBUTES,
                                    must_be_new ? CREATE_NEW : OPEN_ALWAYS);
  if (file == kClosed && GetLastError() == ERROR_FILE_EXISTS) return nullptr;
  if (file == kClosed) cannot_write(path);
  return std::unique_ptr<GrowingFile>(new GrowingFile(path, file));
}

GrowingFile::GrowingFile(std::string path, Descriptor descriptor)
    : path_(std::move(path)), descriptor_(descriptor), size_(size_of_file(descriptor)) {}

GrowingFile::~GrowingFile() { CloseHandle(handle_of(descriptor_)); }

void GrowingFile::write(Bytes bytes) {
  write_all(descriptor_, bytes, path_);
  size_ += std::ssize(bytes);
}

FileLock::FileLock(const std::string& path, Kind kind)
    : descriptor_(open_file(path, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS)) {
  if (descriptor_ == kClosed) cannot_write(path);
  OVERLAPPED start{};
  LockFileEx(handle_of(descriptor_), kind == Kind::Shared ? 0 : LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0,
             &start);
}

FileLock::~FileLock() {
  UnlockFile(handle_of(descriptor_), 0, 0, 1, 0);
  CloseHandle(handle_of(descriptor_));
}

std::optional<std::string> make_folders(const std::string& path) {
  if (is_folder(path)) return std::nullopt;
  const std::string parent = parent_folder(path);
  if (parent != path && !exists(parent)) make_folders(parent);
  if (CreateDirectoryW(wide_path(path).c_str(), nullptr) != 0) return std::nullopt;
  std::string reason = last_error();
  return is_folder(path) ? std::nullopt : std::optional(std::move(reason));
}

bool exists(const std::string& path) {
  return GetFileAttributesW(wide_path(path).c_str()) != INVALID_FILE_ATTRIBUTES;
}

/// A file that OneDrive keeps is a reparse point too, but stands for no other name.
bool is_link(const std::string& path) {
  WIN32_FIND_DATAW found{};
  HANDLE search = FindFirstFileW(wide_path(path).c_str(), &found);
  if (search == INVALID_HANDLE_VALUE) return false;
  FindClose(search);
  return (found.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 &&
         IsReparseTagNameSurrogate(found.dwReserved0) != 0;
}

bool are_same_file(const std::string& a, const std::string& b) {
  const auto identity = [](const std::string& path) -> Ints {
    const Descriptor file = open_file(path, 0, OPEN_EXISTING);
    BY_HANDLE_FILE_INFORMATION facts{};
    if (file == kClosed || GetFileInformationByHandle(closing(file).get(), &facts) == 0) return {};
    return {facts.dwVolumeSerialNumber, facts.nFileIndexHigh, facts.nFileIndexLow};
  };
  const Ints first = identity(a);
  return !first.empty() && first == identity(b);
}

std::vector<std::string> names_in(const std::string& folder) {
  WIN32_FIND_DATAW found{};
  HANDLE search = FindFirstFileW(wide_path(folder + "/*").c_str(), &found);
  if (search == INVALID_HANDLE_VALUE) return {};
  const std::shared_ptr<void> owner(search, FindClose);
  std::vector<std::string> names;
  do {
    if (std::string name = narrow(found.cFileName); name != "." && name != "..")
      names.push_back(std::move(name));
  } while (FindNextFileW(search, &found) != 0);
  return names;
}

std::string absolute(const std::string& path) { return narrow_path(wide_path(path)); }
std::string system_path(const std::string& path) { return narrow(wide_path(path)); }

void remove(const std::string& path) {
  if (!is_folder(path)) {
    DeleteFileW(wide_path(path).c_str());
    return;
  }
  for (const std::string& name : is_link(path) ? std::vector<std::string>() : names_in(path))
    remove(text("{}/{}", path, name));
  RemoveDirectoryW(wide_path(path).c_str());
}

/// A file that is mapped cannot be replaced, but it can step aside.
void rename(const std::string& from, const std::string& to) {
  if (move(from, to)) return;
  const std::string reason = last_error();
  const std::string aside = beside(to, "old");
  if (!has_attribute(to, FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_READONLY) && move(to, aside)) {
    if (move(from, to)) {
      const Descriptor old = open_file(aside, DELETE, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE);
      if (old != kClosed) CloseHandle(handle_of(old));
      return;
    }
    move(aside, to);
  }
  fail(Fault::System, "cannot write '{}': {}", to, reason);
}

}  // namespace ingot::os
