// The keys and values of all of a model's conversations, in pages that they share.
#pragma once

#include <list>

#include "ingot/runtime.hpp"
#include "support/basics.h"

namespace ingot::tasks {

using Tokens = std::span<const int64_t>;

/// A text that the cache holds, or will once the work that has been enqueued is done.
struct Sequence {
  Ints tokens;
  Ints pages;
  bool is_long = false;  ///< See Rotary.
};

class PagedCache {
 public:
  /// `settle` waits for all the work that uses the cache. One that has twins on other ranks must
  /// grow as they do, whatever memory is free, or it would forget other texts than they.
  PagedCache(Runtime runtime, Model model, int64_t page_size, std::function<void()> settle,
             bool has_twins = false);

  Sequence& make_sequence() { return live_.emplace_back(); }
  /// Its pages serve those who start alike, until they are wanted for something else.
  void retire(Sequence& sequence);
  /// Empties every sequence.
  void clear();

  /// Makes it the longest start of `text` that any sequence holds.
  void resume(Sequence& sequence, Tokens text, bool is_long);
  void truncate(Sequence& sequence, int64_t length);
  /// Gives it pages of its own for so many more tokens. If memory runs out, nothing is lost.
  void extend(Sequence& sequence, int64_t count);

  /// Sets the context's inputs, if they have moved since `era`.
  void bind(Context& context, int64_t& era) const;

  /// These pass the bytes of its tokens in each of the engine's caches.
  void read(const Sequence& sequence, const std::function<void(Bytes)>& take);
  void write(Sequence& sequence, Ints tokens,
             const std::function<void(std::span<std::byte>)>& fill);

  [[nodiscard]] int64_t bytes() const { return std::ssize(holders_) * page_bytes_; }
  [[nodiscard]] int64_t bytes_in_use() const {
    return bytes() - std::ranges::count(holders_, 0) * page_bytes_;
  }
  [[nodiscard]] int64_t token_bytes() const { return page_bytes_ / page_size_; }

 private:
  /// One of the engine's inputs.
  struct Pool {
    Port port;
    int64_t page_bytes;
    std::optional<Buffer> memory{};
    int64_t pages = 0;
  };

  void keep_free(int64_t count);
  void grow_to(int64_t pages);
  int64_t take_page();

  Runtime runtime_;
  Model model_;
  int64_t page_size_;
  std::function<void()> settle_;
  bool has_twins_;
  std::vector<Pool> pools_;
  int64_t page_bytes_ = 0;  ///< In all the pools.
  Ints holders_;            ///< How many sequences have each page.
  std::list<Sequence> live_;
  std::list<Sequence> retired_;  ///< The oldest first.
  int64_t era_ = 0;
};

}  // namespace ingot::tasks
