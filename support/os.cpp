// What is the same on every system.
#include "support/os.h"

#include "support/error.h"
#include "support/progress.h"
#include "support/thread_pool.h"

namespace ingot::os {
namespace {

constexpr std::string_view kSeparators = kIsWindows ? "/\\" : "/";

}  // namespace

void InputFile::fail_as_changed() const {
  fail(Fault::File, "'{}' changed while Ingot was reading it: open it again once it is written",
       path_);
}

void InputFile::expect(const FileStamp& stamp) const {
  if (stamp != stamp_) fail_as_changed();
}

void InputFile::read(int64_t offset, std::span<std::byte> bytes) const {
  constexpr int64_t kPieceBytes = 4 << 20;
  constexpr int64_t kPiecesPerThread = 4;
  constexpr int kMostThreads = 8;
  const auto read_piece = [&](int64_t index) {
    const int64_t end = std::min((index + 1) * kPieceBytes, std::ssize(bytes));
    for (int64_t next = index * kPieceBytes; next < end;) {
      const size_t count = read_some(offset + next, bytes.subspan(next, end - next));
      if (count == 0) fail_as_changed();
      next += static_cast<int64_t>(count);
    }
  };
  const int64_t pieces = ceil_div(std::ssize(bytes), kPieceBytes);
  if (pieces > 1) {
    const Stage stage("read");
    const auto threads =
        std::min<int64_t>({ceil_div(pieces, kPiecesPerThread), processor_count(), kMostThreads});
    ThreadPool(static_cast<int>(threads)).for_each(pieces, read_piece);
  } else {
    read_piece(0);
  }
  if (kind_ == Kind::Growing) return;
  // One that was only renamed, removed or replaced still has its bytes.
  const FileStamp now = current_stamp();
  if (now.size != stamp_.size || now.written != stamp_.written) fail_as_changed();
}

SharedBytes InputFile::read(int64_t offset, int64_t size) const {
  if (size == 0) return {};
  const std::shared_ptr<std::byte> memory = reserve_pages(size);
  const std::span bytes(memory.get(), size);
  commit_pages(bytes);
  read(offset, bytes);
  return {bytes, memory};
}

void* Library::require(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) {
    fail(Fault::Device, "a library in '{}' lacks {}: install a newer one", folder(), symbol);
  }
  return address;
}

std::string parent_folder(const std::string& path) {
  const size_t end = path.find_last_of(kSeparators);
  if (end == std::string::npos) return ".";
  const bool is_root = end == 0 || (kIsWindows && path[end - 1] == ':');
  return path.substr(0, is_root ? end + 1 : end);
}

std::string file_name(const std::string& path) {
  return path.substr(path.find_last_of(kSeparators) + 1);
}

}  // namespace ingot::os
