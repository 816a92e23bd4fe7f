#include "support/lazy_file.h"

#include <chrono>
#include <mutex>
#include <thread>

#include "support/os.h"

namespace ingot {
namespace {

constexpr size_t kBlockBytes = LazyFile::kBlockBytes;

/// A file's times move in ticks, so a write within the tick of the last one would go unnoticed.
void wait_for_next_tick(const os::FileStamp& stamp) {
  using namespace std::chrono_literals;
  const std::chrono::nanoseconds written(stamp.written);
  // Only FAT counts in whole seconds.
  const std::chrono::nanoseconds tick = written % 1s == 0s ? 2s : 20ms;
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  if (written <= now && written > now - tick) std::this_thread::sleep_for(written + tick - now);
}

/// Room for the whole file, of which the blocks that have been fetched are memory.
class Image {
 public:
  Image(const std::string& path, const std::shared_ptr<const os::InputFile>& file)
      : path_(os::absolute(path)),
        file_(file),
        stamp_(file->stamp()),
        memory_(os::reserve_pages(stamp_.size)),
        is_fetched_(ceil_div(stamp_.size, kBlockBytes)) {}

  [[nodiscard]] std::span<std::byte> bytes() const {
    return {memory_.get(), static_cast<size_t>(stamp_.size)};
  }

  void fetch(Bytes part) {
    const std::scoped_lock lock(mutex_);
    const auto [first, last] = blocks_of(part);
    for (auto gap = std::find(first, last, false); gap != last;) {
      const auto gap_end = std::find(gap, last, true);
      const size_t start = (gap - is_fetched_.begin()) * kBlockBytes;
      const size_t size = std::min((gap_end - gap) * kBlockBytes, bytes().size() - start);
      os::commit_pages(bytes().subspan(start, size));
      open().read(static_cast<int64_t>(start), bytes().subspan(start, size));
      std::fill(gap, gap_end, true);
      gap = std::find(gap_end, last, false);
    }
  }

  [[nodiscard]] SharedBytes read_apart(const SharedBytes& part) {
    const std::scoped_lock lock(mutex_);
    const auto [first, last] = blocks_of(part.bytes);
    if (std::find(first, last, false) == last) return part;
    return open().read(offset_of(part.bytes), std::ssize(part.bytes));
  }

 private:
  using Block = std::vector<bool>::iterator;

  [[nodiscard]] int64_t offset_of(Bytes part) const { return part.data() - memory_.get(); }

  std::pair<Block, Block> blocks_of(Bytes part) {
    constexpr int64_t kSize = kBlockBytes;
    return {is_fetched_.begin() + offset_of(part) / kSize,
            is_fetched_.begin() + ceil_div(offset_of(part) + std::ssize(part), kSize)};
  }

  [[nodiscard]] os::InputFile open() const {
    if (const std::shared_ptr<const os::InputFile> file = file_.lock()) return *file;
    os::InputFile again(path_);
    again.expect(stamp_);
    return again;
  }

  std::string path_;
  std::weak_ptr<const os::InputFile> file_;
  os::FileStamp stamp_;
  std::shared_ptr<std::byte> memory_;
  std::mutex mutex_;
  std::vector<bool> is_fetched_;
};

/// The deleter of a lazy file's owners, by which they are known.
struct Keeper {
  std::shared_ptr<Image> image;

  void operator()(const std::byte* identity) {
    delete identity;
    image = nullptr;  // A weak pointer keeps the deleter.
  }
};

std::shared_ptr<const void> new_owner(std::shared_ptr<Image> image) {
  return {new std::byte, Keeper{std::move(image)}};
}

const Keeper* keeper_of(const SharedBytes& part) {
  return part.bytes.empty() ? nullptr : std::get_deleter<Keeper>(part.owner);
}

}  // namespace

LazyFile::LazyFile(const std::string& path) : file_(std::make_shared<const os::InputFile>(path)) {
  if (file_->stamp().size <= int64_t{kBlockBytes}) {
    contents_ = file_->read_all();
    return;
  }
  wait_for_next_tick(file_->stamp());
  const auto image = std::make_shared<Image>(path, file_);
  contents_ = {image->bytes(), new_owner(image)};
  fetch(contents_.slice(0, kBlockBytes));
}

SharedBytes fetch(const SharedBytes& part) {
  fetch(part, part.bytes);
  return part;
}

void fetch(const SharedBytes& whole, Bytes part) {
  if (const Keeper* keeper = keeper_of(whole); keeper != nullptr && !part.empty())
    keeper->image->fetch(part);
}

SharedBytes read_apart(const SharedBytes& part) {
  const Keeper* keeper = keeper_of(part);
  return keeper != nullptr ? keeper->image->read_apart(part) : part;
}

SharedBytes with_own_owner(const SharedBytes& part) {
  if (const Keeper* keeper = keeper_of(part)) return {part.bytes, new_owner(keeper->image)};
  return {part.bytes, std::make_shared<SharedBytes>(part)};
}

}  // namespace ingot
