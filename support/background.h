// Work that no caller's thread is tied to. Nobody has to wait for it to end, except the program's
// exit: a compiler must not be running while its globals are destroyed.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "support/progress.h"

namespace ingot {

/// Safe on any thread. Threads start as they are needed, and then serve the whole process.
class Background {
 public:
  /// It holds whatever it uses.
  using Job = std::function<void()>;

  explicit Background(int most_threads);
  /// Drops the jobs that have not started.
  ~Background();
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;

  /// The newest is taken first, once nobody is waiting in `run`. It must not throw.
  void post(Job job);

  /// Starts them in order, and waits. It rethrows the first exception, or is cancelled, without
  /// waiting for those that have started.
  void run(std::vector<Job> jobs, Stage& stage);

 private:
  struct Queue;
  std::shared_ptr<Queue> queue_;
};

}  // namespace ingot
