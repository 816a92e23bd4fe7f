// The files and folders of support/os.h, on Linux.
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <system_error>
#include <utility>

#include "support/error.h"
#include "support/linux/errors.h"
#include "support/os.h"

namespace ingot::os {
namespace {

constexpr mode_t kOwnerOnly = 0600;

[[noreturn]] void cannot_write(const std::string& path) {
  fail(Fault::System, "cannot write '{}': {}", path, last_error());
}

/// `offset` is where they go. Writing past the process's limit would raise a signal that ends it.
void write_all(int descriptor, Bytes bytes, int64_t offset, const std::string& path) {
  if (rlimit limit{};
      getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + bytes.size() > limit.rlim_cur)
    fail(Fault::System, "cannot write '{}': {}", path, std::generic_category().message(EFBIG));
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) cannot_write(path);
    bytes = bytes.subspan(written);
  }
}

int64_t nanoseconds(const timespec& time) {
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

/// The file that the links at the end of the path lead to, which need not exist.
std::string target_of(const std::string& path) {
  constexpr int kMostLinks = 40;
  std::filesystem::path target = path;
  for (int i = 0; i < kMostLinks && is_link(target); ++i)
    target = target.parent_path() / std::filesystem::read_symlink(target);
  return target;
}

/// Tries hidden names beside `path` until `make` can take one. It is empty if that fails.
std::string name_beside(const std::string& path, const std::function<bool(const char*)>& make) {
  for (int64_t number = syscall(SYS_gettid);; ++number) {
    std::string name = fmt::format("{}/.ingot-{}.partial", parent_folder(path), number);
    if (make(name.c_str())) return name;
    if (errno != EEXIST) return "";
  }
}

/// As far as this user and this file system allow. Nobody gains by what cannot be kept.
void copy_permissions(const std::string& from, const struct stat& status, int to) {
  constexpr const char* kAcl = "system.posix_acl_access";
  constexpr auto kSameOwner = static_cast<uid_t>(-1);
  const bool keeps_group =
      fchown(to, status.st_uid, status.st_gid) == 0 || fchown(to, kSameOwner, status.st_gid) == 0;
  std::vector<char> acl(XATTR_SIZE_MAX);
  const ssize_t size = getxattr(from.c_str(), kAcl, acl.data(), acl.size());
  if (size <= 0 || fsetxattr(to, kAcl, acl.data(), size, 0) != 0) fremovexattr(to, kAcl);
  const mode_t as_others = (status.st_mode & S_IRWXO) << 3;
  fchmod(to, status.st_mode & (S_IRWXU | (keeps_group ? S_IRWXG : as_others) | S_IRWXO));
}

/// While it lives, this thread's signals wait.
class Uninterrupted {
 public:
  Uninterrupted() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  ~Uninterrupted() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;

 private:
  sigset_t before_{};
};

}  // namespace

InputFile::InputFile(std::string path, Kind kind) : path_(std::move(path)), kind_(kind) {
  const int descriptor = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail(Fault::File, "cannot open '{}': {}", path_, last_error());
  descriptor_ = {new Descriptor(descriptor), [](const Descriptor* open) {
                   close(*open);
                   delete open;
                 }};
  stamp_ = current_stamp();
}

FileStamp InputFile::current_stamp() const {
  struct stat status{};
  if (fstat(*descriptor_, &status) != 0 || !S_ISREG(status.st_mode))
    fail(Fault::File, "'{}' is not a file", path_);
  return {status.st_dev, status.st_ino, status.st_size, nanoseconds(status.st_mtim),
          nanoseconds(status.st_ctim)};
}

size_t InputFile::read_some(int64_t offset, std::span<std::byte> bytes) const {
  const ssize_t count = TEMP_FAILURE_RETRY(pread(*descriptor_, bytes.data(), bytes.size(), offset));
  if (count < 0) fail(Fault::File, "cannot read '{}': {}", path_, last_error());
  return count;
}

/// It has no name until it is whole, so the kernel frees it if the process dies. Only a file system
/// without such files, as NFS and FAT are, gets one under a hidden name.
AtomicFile::AtomicFile(std::string path, Access access) : path_(std::move(path)) {
  // This also asks the kernel whether the links may be followed.
  struct stat old{};
  const bool replaces = stat(path_.c_str(), &old) == 0;
  if (!replaces && errno != ENOENT) cannot_write(path_);
  if (replaces && !S_ISREG(old.st_mode))
    fail(Fault::System, "cannot write '{}': it exists and is not an ordinary file", path_);
  target_ = target_of(path_);

  const mode_t mode = replaces || access == Access::OwnerOnly ? kOwnerOnly : 0666;
  if (exists("/proc/self/fd"))
    descriptor_ = ::open(parent_folder(target_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  if (descriptor_ < 0) {
    temporary_ = name_beside(target_, [&](const char* name) {
      descriptor_ = ::open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
      return descriptor_ >= 0;
    });
  }
  if (descriptor_ < 0) cannot_write(path_);
  if (replaces) copy_permissions(target_, old, descriptor_);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(Bytes bytes) {
  write_all(descriptor_, bytes, lseek(descriptor_, 0, SEEK_CUR), path_);
}

void AtomicFile::commit() {
  const auto link_as = [&](const char* name) {
    const std::string self = fmt::format("/proc/self/fd/{}", descriptor_);
    return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
  };
  if (temporary_.empty() && link_as(target_.c_str())) return;
  // A power cut must not take both the old file and the new.
  if (exists(target_) && fdatasync(descriptor_) != 0 && errno != EINVAL) cannot_write(path_);

  // A link cannot take a name that is in use, so for a moment the whole file has another.
  const Uninterrupted uninterrupted;
  if (temporary_.empty()) temporary_ = name_beside(target_, link_as);
  if (temporary_.empty() || close(std::exchange(descriptor_, -1)) != 0 ||
      ::rename(temporary_.c_str(), target_.c_str()) != 0)
    cannot_write(path_);
  temporary_.clear();
}

std::unique_ptr<GrowingFile> GrowingFile::open(const std::string& path, bool must_be_new) {
  const int descriptor =
      ::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (must_be_new ? O_EXCL : 0),
             kOwnerOnly);
  if (descriptor < 0 && errno == EEXIST) return nullptr;
  if (descriptor < 0) cannot_write(path);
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
    : descriptor_(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, kOwnerOnly)) {
  if (descriptor_ < 0) cannot_write(path);
  while (flock(descriptor_, kind == Kind::Shared ? LOCK_SH : LOCK_EX) != 0 && errno == EINTR) {
  }
}

FileLock::~FileLock() {
  flock(descriptor_, LOCK_UN);  // A child that was forked meanwhile would go on holding it.
  close(descriptor_);
}

std::optional<std::string> make_folders(const std::string& path, Access access) {
  std::filesystem::path folder = path;
  if (!folder.has_filename()) folder = folder.parent_path();
  std::error_code error;
  if (folder.has_parent_path()) std::filesystem::create_directories(folder.parent_path(), error);
  if (error) return error.message();
  if (mkdir(path.c_str(), access == Access::OwnerOnly ? 0700 : 0777) == 0) return std::nullopt;
  std::string reason = last_error();
  return std::filesystem::is_directory(path, error) ? std::nullopt
                                                    : std::optional(std::move(reason));
}

void allow_many_open_files() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

bool is_in_a_folder(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && status.st_nlink > 0;
}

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
  if (::rename(from.c_str(), to.c_str()) != 0) cannot_write(to);
}

}  // namespace ingot::os
