#include "support/thread_pool.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "support/log.h"
#include "support/progress.h"

namespace ingot {

class ThreadPool::Workers {
 public:
  explicit Workers(int threads) {
    threads_.reserve(std::max(threads, 0));
    try {
      for (int i = 1; i < threads; ++i) threads_.emplace_back([this] { serve(); });
    } catch (const std::system_error& error) {
      log(LogLevel::Info, "going on with {} threads of {}: {}", size(), threads, error.what());
    }
  }

  ~Workers() {
    announce([&] { stopping_ = true; });
    for (std::thread& thread : threads_) thread.join();
  }

  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  [[nodiscard]] int size() const { return static_cast<int>(threads_.size()) + 1; }

  void for_each(int64_t count, const std::function<void(int64_t)>& task) {
    const std::scoped_lock turn(turn_);
    task_ = &task;
    count_ = count;
    next_ = 0;
    busy_ = threads_.size();
    announce([&] { ++round_; });
    work();
    await([&] { return busy_ == 0; });
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  /// Kernels follow each other within microseconds, and waking a sleeper takes dozens.
  static constexpr std::chrono::microseconds kSpinTime{300};

  template <class Change>
  void announce(const Change& change) {
    {
      const std::scoped_lock lock(state_);
      change();
    }
    changed_.notify_all();
  }

  template <class Condition>
  void await(const Condition& condition) {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (std::chrono::steady_clock::now() < deadline) {
      if (condition()) return;
      std::this_thread::yield();
    }
    std::unique_lock lock(state_);
    changed_.wait(lock, condition);
  }

  void serve() {
    for (uint64_t served = 0;; ++served) {
      await([&] { return stopping_ || round_ != served; });
      if (stopping_) return;
      work();
      announce([&] { --busy_; });
    }
  }

  void work() {
    try {
      for (int64_t i = next_++; i < count_; i = next_++) {
        Stage::poll();
        (*task_)(i);
      }
    } catch (...) {
      next_ = count_;
      const std::scoped_lock lock(state_);
      if (!error_) error_ = std::current_exception();
    }
  }

  std::mutex turn_;
  std::mutex state_;
  std::condition_variable changed_;
  const std::function<void(int64_t)>* task_ = nullptr;
  int64_t count_ = 0;
  std::atomic<int64_t> next_ = 0;
  std::atomic<size_t> busy_ = 0;
  std::atomic<uint64_t> round_ = 0;
  std::atomic<bool> stopping_ = false;
  std::exception_ptr error_;
  std::vector<std::thread> threads_;
};

ThreadPool::ThreadPool(int threads) : workers_(std::make_unique<Workers>(threads)) {}
ThreadPool::~ThreadPool() = default;

int ThreadPool::size() const { return workers_->size(); }

void ThreadPool::for_each(int64_t count, const std::function<void(int64_t)>& task) {
  if (count == 1) task(0);
  if (count > 1) workers_->for_each(count, task);
}

}  // namespace ingot
