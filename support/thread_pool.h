// Parallel loops, in which the caller takes part.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace ingot {

class ThreadPool {
 public:
  /// `threads` counts the caller's, which works too.
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  [[nodiscard]] int size() const;

  /// Runs `task(0)` to `task(count - 1)` and waits for them. Rethrows the first exception.
  /// Callers on several threads take turns.
  void for_each(int64_t count, const std::function<void(int64_t)>& task);

 private:
  class Workers;
  std::unique_ptr<Workers> workers_;
};

}  // namespace ingot
