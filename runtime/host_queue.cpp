#include "runtime/host_queue.h"

#include <chrono>
#include <new>

#include "jit/bind.h"
#include "support/error.h"

namespace ingot::runtime {
namespace {

struct LaunchList : Recording {
  explicit LaunchList(Launches list) : launches(std::move(list)) {}
  Launches launches;
};

std::byte* bytes_at(Address address) { return static_cast<std::byte*>(pointer_to(address)); }

}  // namespace

void HostQueue::upload(Address to, Bytes from) { std::ranges::copy(from, bytes_at(to)); }
void HostQueue::download(std::span<std::byte> to, Address from) {
  std::copy_n(bytes_at(from), to.size(), to.begin());
}
void HostQueue::copy(Address to, Address from, int64_t bytes) {
  std::copy_n(bytes_at(from), bytes, bytes_at(to));
}

void HostQueue::copy_rows(const Rows& to, const Rows& from, int64_t row_bytes, int64_t count) {
  for (int64_t row = 0; row < count; ++row)
    copy(to.start + row * to.pitch, from.start + row * from.pitch, row_bytes);
}

void HostQueue::zero(Address start, int64_t bytes) {
  std::fill_n(bytes_at(start), bytes, std::byte{});
}

void HostQueue::launch(const Launch& launch) {
  for (const auto& [to, from, bytes] : launch.fetches) copy(to, from, bytes);
  runner_(launch);
}

std::unique_ptr<Recording> HostQueue::record(const Launches& launches,
                                             std::unique_ptr<Recording> spare) {
  if (!spare) return std::make_unique<LaunchList>(launches);
  static_cast<LaunchList&>(*spare).launches = launches;
  return spare;
}

void HostQueue::replay(const Recording& recording) {
  for (const Launch& next : static_cast<const LaunchList&>(recording).launches) launch(next);
}

double HostQueue::milliseconds(const std::function<void()>& enqueue) {
  const auto start = std::chrono::steady_clock::now();
  enqueue();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

Allocation host_memory(int64_t bytes) {
  static constexpr auto kAlignment = std::align_val_t{jit::kAlignment};
  void* start = operator new(bytes, kAlignment, std::nothrow);
  if (start == nullptr)
    fail(Fault::Memory, "out of memory for {} MB: use smaller inputs", bytes >> 20);
  return {address_of(start), bytes,
          std::shared_ptr<void>(start, [](void* p) { operator delete(p, kAlignment); })};
}

}  // namespace ingot::runtime
