#include "tasks/chat/cache.h"

#include "support/error.h"

namespace ingot::tasks {

PagedCache::PagedCache(Runtime runtime, Model model, int64_t page_size,
                       std::function<void()> settle, bool has_twins)
    : runtime_(std::move(runtime)),
      model_(std::move(model)),
      page_size_(page_size),
      settle_(std::move(settle)),
      has_twins_(has_twins) {
  for (const Port& port : model_.engine().inputs()) {
    if (port.shape.size() != 3 ||
        (!port.name.starts_with("keys.") && !port.name.starts_with("values.")))
      continue;
    pools_.push_back({port, page_size * port.shape[1] * port.shape[2] *
                                static_cast<int64_t>(ingot_type_size(port.type))});
    page_bytes_ += pools_.back().page_bytes;
  }
  if (page_bytes_ <= 0) fail(Fault::File, "the engine has no caches: build it again");
}

void PagedCache::retire(Sequence& sequence) {
  constexpr size_t kMostRetired = 8;
  truncate(sequence, std::ssize(sequence.tokens));
  retired_.splice(retired_.end(), live_,
                  std::ranges::find_if(live_, [&](const Sequence& x) { return &x == &sequence; }));
  if (retired_.back().tokens.empty()) retired_.pop_back();
  for (; retired_.size() > kMostRetired; retired_.pop_front()) truncate(retired_.front(), 0);
}

void PagedCache::clear() {
  retired_.clear();
  for (Sequence& sequence : live_) sequence = {};
  std::ranges::fill(holders_, 0);
}

void PagedCache::resume(Sequence& sequence, Tokens text, bool is_long) {
  const auto shared_by = [&](const Sequence& x) {
    return x.is_long == is_long ? std::ranges::mismatch(x.tokens, text).in1 - x.tokens.begin() : 0;
  };
  const Sequence* best = &sequence;
  int64_t length = shared_by(sequence);
  for (const std::list<Sequence>* others : {&live_, &retired_}) {
    for (const Sequence& other : *others) {
      if (const int64_t theirs = shared_by(other); theirs > length)
        std::tie(best, length) = std::pair(&other, theirs);
    }
  }
  if (best != &sequence) {
    truncate(sequence, 0);
    sequence = *best;
    for (const int64_t page : sequence.pages) ++holders_[page];
    truncate(sequence, length);  // The pages that it has ready for more stay the other's alone.
  }
  if (length < std::ssize(sequence.tokens)) truncate(sequence, length);
  sequence.is_long = is_long;
}

void PagedCache::truncate(Sequence& sequence, int64_t length) {
  sequence.tokens.resize(length);
  for (; std::ssize(sequence.pages) > ceil_div(length, page_size_); sequence.pages.pop_back())
    --holders_[sequence.pages.back()];
}

void PagedCache::extend(Sequence& sequence, int64_t count) {
  const int64_t length = std::ssize(sequence.tokens);
  const int64_t wanted = ceil_div(length + count, page_size_);
  const auto is_shared = [&] {
    return length % page_size_ != 0 && holders_[sequence.pages[length / page_size_]] > 1;
  };
  keep_free(std::max<int64_t>(wanted - std::ssize(sequence.pages), 0) + (is_shared() ? 1 : 0));
  if (is_shared()) {
    settle_();
    int64_t& page = sequence.pages[length / page_size_];
    const int64_t own = std::ranges::find(holders_, 0) - holders_.begin();
    for (Pool& pool : pools_)
      pool.memory->copy(*pool.memory, pool.page_bytes, page * pool.page_bytes,
                        own * pool.page_bytes);
    --holders_[std::exchange(page, take_page())];
  }
  while (std::ssize(sequence.pages) < wanted) sequence.pages.push_back(take_page());
}

int64_t PagedCache::take_page() {
  const auto free = std::ranges::find(holders_, 0);
  *free = 1;
  return free - holders_.begin();
}

/// Growing copies the cache, so it takes some room to spare if it can have that.
void PagedCache::keep_free(int64_t count) {
  constexpr int64_t kMostSpareBytes = 128 << 20;
  const auto missing = [&] { return count == 0 ? 0 : count - std::ranges::count(holders_, 0); };
  for (; missing() > 0 && !retired_.empty(); retired_.pop_front()) truncate(retired_.front(), 0);
  if (missing() <= 0) return;
  const int64_t least = std::ssize(holders_) + missing();
  for (const int64_t spare :
       {std::min(std::max<int64_t>(least / 2, 8), kMostSpareBytes / page_bytes_), int64_t{0}}) {
    try {
      return grow_to(least + spare);
    } catch (const Exception& error) {
      if (error.status() != INGOT_ERROR_MEMORY) throw;
      if (has_twins_) break;
    }
  }
  fail(Fault::Memory,
       "the device has room for the keys and values of {} tokens, and {} are wanted: shorten or "
       "end a conversation, "
       "or build the engine with cache_bits=8",
       std::ssize(holders_) * page_size_, least * page_size_);
}

/// One pool at a time, so that the cache is never in memory twice.
void PagedCache::grow_to(int64_t pages) {
  settle_();
  ++era_;
  for (Pool& pool : pools_) {
    if (pool.pages == pages) continue;
    Buffer larger = runtime_.allocate_for(model_, pool.port.name, pages * pool.page_bytes);
    if (!holders_.empty()) larger.copy(*pool.memory, holders_.size() * pool.page_bytes);
    pool.memory = larger;
    pool.pages = pages;
  }
  holders_.resize(pages);
}

void PagedCache::bind(Context& context, int64_t& era) const {
  if (era == era_) return;
  for (const auto& [port, page_bytes, memory, pages] : pools_)
    context.set_input(port.name, {port.type,
                                  memory->data(),
                                  {std::ssize(holders_) * page_size_, port.shape[1], port.shape[2]},
                                  INGOT_DEVICE});
  era = era_;
}

void PagedCache::read(const Sequence& sequence, const std::function<void(Bytes)>& take) {
  settle_();
  const int64_t length = std::ssize(sequence.tokens);
  for (const Pool& pool : pools_) {
    // The rest of a page may hold another conversation's words.
    std::vector<std::byte> bytes(length * pool.page_bytes / page_size_);
    for (int64_t at = 0; at < std::ssize(bytes); at += pool.page_bytes) {
      pool.memory->read(
          std::span(bytes).subspan(at, std::min(pool.page_bytes, std::ssize(bytes) - at)),
          sequence.pages[at / pool.page_bytes] * pool.page_bytes);
    }
    take(bytes);
  }
}

void PagedCache::write(Sequence& sequence, Ints tokens,
                       const std::function<void(std::span<std::byte>)>& fill) {
  truncate(sequence, 0);
  extend(sequence, std::ssize(tokens));
  settle_();
  for (Pool& pool : pools_) {
    std::vector<std::byte> bytes(tokens.size() * pool.page_bytes / page_size_);
    fill(bytes);
    for (int64_t at = 0; at < std::ssize(bytes); at += pool.page_bytes) {
      pool.memory->write(
          Bytes(bytes).subspan(at, std::min(pool.page_bytes, std::ssize(bytes) - at)),
          sequence.pages[at / pool.page_bytes] * pool.page_bytes);
    }
  }
  sequence.tokens = std::move(tokens);
}

}  // namespace ingot::tasks
