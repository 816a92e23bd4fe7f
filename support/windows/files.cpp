// The files and folders of support/os.h, on Windows.
#include <atomic>
#include <utility>

#include "support/error.h"
#include "support/os.h"
#include "support/windows/permissions.h"

namespace ingot::os {
namespace {

constexpr Descriptor kClosed = -1;
/// As on Linux, others may write, rename and remove it meanwhile.
constexpr DWORD kShared = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

HANDLE handle_of(Descriptor descriptor) { return reinterpret_cast<HANDLE>(descriptor); }

Descriptor open_file(const std::string& path, DWORD access, DWORD sharing, DWORD disposition,
                     DWORD flags = 0, Permissions permissions = {}) {
  return reinterpret_cast<Descriptor>(CreateFileW(wide_path(path).c_str(), access, sharing,
                                                  permissions.attributes(), disposition, flags,
                                                  nullptr));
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

bool move(const std::string& from, const std::string& to) {
  return MoveFileExW(wide_path(from).c_str(), wide_path(to).c_str(), MOVEFILE_REPLACE_EXISTING) !=
         0;
}

std::string beside(const std::string& path, std::string_view suffix) {
  static std::atomic<int64_t> count = 0;
  return fmt::format("{}/.ingot-{}-{}.{}", parent_folder(path), process_id(), ++count, suffix);
}

/// The file that the path leads to, through any links.
std::string target_of(const std::string& path) {
  if (!is_link(path)) return path;
  const Descriptor file = open_file(path, 0, kShared, OPEN_EXISTING);
  if (file == kClosed) cannot_write(path);
  const std::shared_ptr<void> owner = closing(file);
  return narrow_path(filled_by([&](wchar_t* buffer, DWORD size) {
    return GetFinalPathNameByHandleW(owner.get(), buffer, size, 0);
  }));
}

/// Whether it goes when it is closed, as it is when the process dies. Unlike
/// FILE_FLAG_DELETE_ON_CLOSE, this can be taken back.
void set_doomed(Descriptor descriptor, bool is_doomed) {
  FILE_DISPOSITION_INFO disposition{static_cast<BOOLEAN>(is_doomed)};
  SetFileInformationByHandle(handle_of(descriptor), FileDispositionInfo, &disposition,
                             sizeof disposition);
}

int64_t nanoseconds(LARGE_INTEGER time) {
  constexpr uint64_t kTicksUntil1970 = 116'444'736'000'000'000;
  return static_cast<int64_t>((time.QuadPart - kTicksUntil1970) * 100);
}

}  // namespace

/// A file's times need not change until its writer closes it, so writers are kept out instead.
InputFile::InputFile(std::string path, Kind kind) : path_(std::move(path)), kind_(kind) {
  if (is_folder(path_)) fail(Fault::File, "'{}' is not a file", path_);
  const DWORD sharing = kind == Kind::Growing ? kShared : kShared & ~FILE_SHARE_WRITE;
  const Descriptor file = open_file(path_, GENERIC_READ, sharing, OPEN_EXISTING);
  if (file == kClosed && GetLastError() == ERROR_SHARING_VIOLATION)
    fail(Fault::File, "'{}' is being written: open it again once its writer has closed it", path_);
  if (file == kClosed) fail(Fault::File, "cannot open '{}': {}", path_, last_error());
  descriptor_ = {new Descriptor(file), [](const Descriptor* open) {
                   CloseHandle(handle_of(*open));
                   delete open;
                 }};
  stamp_ = current_stamp();
}

FileStamp InputFile::current_stamp() const {
  HANDLE file = handle_of(*descriptor_);
  if (GetFileType(file) != FILE_TYPE_DISK) fail(Fault::File, "'{}' is not a file", path_);
  BY_HANDLE_FILE_INFORMATION facts{};
  GetFileInformationByHandle(file, &facts);
  FILE_BASIC_INFO times{};
  GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times);
  return {facts.dwVolumeSerialNumber, uint64_t{facts.nFileIndexHigh} << 32 | facts.nFileIndexLow,
          size_of_file(*descriptor_), nanoseconds(times.LastWriteTime),
          nanoseconds(times.ChangeTime)};
}

size_t InputFile::read_some(int64_t offset, std::span<std::byte> bytes) const {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  DWORD count = 0;
  if (ReadFile(handle_of(*descriptor_), bytes.data(), static_cast<DWORD>(bytes.size()), &count,
               &place) == 0 &&
      GetLastError() != ERROR_HANDLE_EOF)
    fail(Fault::File, "cannot read '{}': {}", path_, last_error());
  return count;
}

AtomicFile::AtomicFile(std::string path, Access access)
    : path_(std::move(path)), target_(target_of(path_)), temporary_(beside(target_, "partial")) {
  descriptor_ = open_file(temporary_, GENERIC_WRITE | DELETE, 0, CREATE_ALWAYS, 0,
                          exists(target_) ? Permissions::of(target_) : Permissions(access));
  if (descriptor_ == kClosed) cannot_write(path_);
  set_doomed(descriptor_, true);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ != kClosed) CloseHandle(handle_of(descriptor_));
  remove(temporary_);
}

void AtomicFile::write(Bytes bytes) { write_all(descriptor_, bytes, path_); }

void AtomicFile::commit() {
  // A power cut must not take both the old file and the new.
  if (exists(target_) && FlushFileBuffers(handle_of(descriptor_)) == 0) cannot_write(path_);
  set_doomed(descriptor_, false);
  if (CloseHandle(handle_of(std::exchange(descriptor_, kClosed))) == 0) cannot_write(path_);
  rename(temporary_, target_);
}

std::unique_ptr<GrowingFile> GrowingFile::open(const std::string& path, bool must_be_new) {
  const Permissions owner_only(Access::OwnerOnly);
  const Descriptor file = open_file(path, FILE_APPEND_DATA | FILE_READ_ATTRIBUTES, kShared,
                                    must_be_new ? CREATE_NEW : OPEN_ALWAYS, 0, owner_only);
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
    : descriptor_(open_file(path, GENERIC_READ | GENERIC_WRITE, kShared, OPEN_ALWAYS, 0,
                            Permissions(Access::OwnerOnly))) {
  if (descriptor_ == kClosed) cannot_write(path);
  OVERLAPPED start{};
  LockFileEx(handle_of(descriptor_), kind == Kind::Shared ? 0 : LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0,
             &start);
}

FileLock::~FileLock() {
  UnlockFile(handle_of(descriptor_), 0, 0, 1, 0);
  CloseHandle(handle_of(descriptor_));
}

std::optional<std::string> make_folders(const std::string& path, Access access) {
  if (is_folder(path)) return std::nullopt;
  const std::string parent = parent_folder(path);
  if (parent != path && !exists(parent)) make_folders(parent);
  Permissions permissions(access);
  if (CreateDirectoryW(wide_path(path).c_str(), permissions.attributes()) != 0) return std::nullopt;
  std::string reason = last_error();
  return is_folder(path) ? std::nullopt : std::optional(std::move(reason));
}

void allow_many_open_files() {}

bool exists(const std::string& path) {
  return GetFileAttributesW(wide_path(path).c_str()) != INVALID_FILE_ATTRIBUTES;
}

bool is_folder(const std::string& path) { return has_attribute(path, FILE_ATTRIBUTE_DIRECTORY); }

bool is_in_a_folder(const std::string& path) { return exists(path); }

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
    const Descriptor file = open_file(path, 0, kShared, OPEN_EXISTING);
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
    remove(fmt::format("{}/{}", path, name));
  RemoveDirectoryW(wide_path(path).c_str());
}

/// A file that is open cannot be replaced, but it can step aside.
void rename(const std::string& from, const std::string& to) {
  if (move(from, to)) return;
  const std::string reason = last_error();
  const std::string aside = beside(to, "old");
  if (!has_attribute(to, FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_READONLY) && move(to, aside)) {
    if (move(from, to)) {
      const Descriptor old =
          open_file(aside, DELETE, kShared, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE);
      if (old != kClosed) CloseHandle(handle_of(old));
      return;
    }
    move(aside, to);
  }
  fail(Fault::System, "cannot write '{}': {}", to, reason);
}

}  // namespace ingot::os
