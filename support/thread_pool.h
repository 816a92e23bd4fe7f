// Parallel loops, and jobs that no caller's thread is tied to. Nobody has to wait for such a job to
// end, except the program's exit: a compiler must not be running while its globals are destroyed.
#pragma once

#include <functional>
#include <vector>

#include "support/per_process.h"
#include "support/progress.h"

namespace ingot {

/// Safe on any thread. It borrows the process's threads as it needs them, so making one is cheap.
class ThreadPool {
 public:
  /// It holds whatever it uses.
  using Job = std::function<void()>;

  explicit ThreadPool(int most_threads);
  /// Drops the jobs that have not started.
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  [[nodiscard]] int size() const { return size_; }

  /// Runs `task(0)` to `task(count - 1)`, with the caller as one of the threads, and waits for
  /// them. Rethrows the first exception.
  void for_each(int64_t count, const std::function<void(int64_t)>& task);

  /// The newest is taken first, once nobody is waiting in `run`. It must not throw.
  void post(Job job);

  /// Starts them in order, and waits. It rethrows the first exception, or is cancelled, without
  /// waiting for those that have started.
  void run(std::vector<Job> jobs, Stage& stage);

 private:
  class Queue;

  int size_;
  PerProcess<Queue> queue_;
};

}  // namespace ingot
