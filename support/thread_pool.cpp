#include "support/thread_pool.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "support/error.h"
#include "support/log.h"
#include "support/os.h"

namespace ingot {
namespace {

/// Counts the process's working threads, and has its exit wait for them.
class Gate {
 public:
  /// It outlives the globals.
  static Gate& instance() {
    static auto& gate = *new PerProcess<Gate>;
    return gate.get();
  }

  void enter() {
    const std::scoped_lock lock(mutex_);
    check_open();
    ++inside_;
  }
  void leave() {
    const std::scoped_lock lock(mutex_);
    if (--inside_ == 0) emptied_.notify_all();
  }

  [[nodiscard]] bool is_closed() const { return is_closed_; }
  void check_open() const {
    if (is_closed_) fail(Fault::System, "no kernel can be compiled while the program is exiting");
  }

  static void close() {
    Gate& gate = instance();
    gate.is_closed_ = true;
    std::unique_lock lock(gate.mutex_);
    gate.emptied_.wait(lock, [&] { return gate.inside_ == 0; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable emptied_;
  int inside_ = 0;
  std::atomic<bool> is_closed_ = false;
};

[[maybe_unused]] const bool kIsGuarded = (os::before_exit(Gate::close), true);

/// Threads are used again, and never end. With new ones for each load of CUDA kernels, the process
/// grew by some hundred bytes a kernel.
class Reserve {
 public:
  static void start(ThreadPool::Job job) {
    static auto& reserves = *new PerProcess<Reserve>;
    Reserve& reserve = reserves.get();
    if (Seat* seat = reserve.take_seat()) {
      const std::scoped_lock lock(seat->mutex);
      seat->job = std::move(job);
      seat->called.notify_one();
    } else {
      std::thread(&Reserve::serve, &reserve, std::move(job)).detach();
    }
  }

 private:
  struct Seat {
    std::mutex mutex;
    std::condition_variable called;
    ThreadPool::Job job;
  };

  Seat* take_seat() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return nullptr;
    Seat* seat = idle_.front();
    idle_.pop_front();
    return seat;
  }

  void sit(Seat& seat) {
    const std::scoped_lock lock(mutex_);
    idle_.push_front(&seat);
  }

  [[noreturn]] void serve(ThreadPool::Job job) {
    for (Seat seat;;) {
      std::exchange(job, nullptr)();
      std::unique_lock lock(seat.mutex);
      sit(seat);
      seat.called.wait(lock, [&] { return seat.job != nullptr; });
      job.swap(seat.job);
    }
  }

  std::mutex mutex_;
  std::deque<Seat*> idle_;
};

struct Batch {
  std::mutex mutex;
  std::condition_variable ended;
  int64_t done = 0;
  std::exception_ptr error;
  std::atomic<bool> is_abandoned = false;
};

/// Kernels follow each other within microseconds, and waking a sleeper takes dozens.
template <class Condition>
bool spin_until(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(300);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

class ParallelLoop {
 public:
  ParallelLoop(int64_t count, const std::function<void(int64_t)>& task, int helpers)
      : count_(count), task_(task), seats_(helpers) {}

  /// Whether another thread may help. The queue's lock guards the seats.
  bool take_seat() { return next_ < count_ && seats_-- > 0; }

  /// One that comes late finds nothing left, and so never touches the task.
  void work() {
    ++workers_;
    try {
      for (int64_t i = next_++; i < count_; i = next_++) {
        Stage::poll();
        task_(i);
      }
    } catch (...) {
      next_ = count_;
      if (!has_failed_.exchange(true)) error_ = std::current_exception();
    }
    const std::scoped_lock lock(mutex_);
    if (--workers_ == 0) ended_.notify_one();
  }

  /// After the caller's own `work`.
  void finish() {
    const auto has_ended = [&] { return workers_ == 0; };
    if (!spin_until(has_ended)) {  // With MinGW's GCC 12, std::atomic::wait misses wake-ups.
      std::unique_lock lock(mutex_);
      ended_.wait(lock, has_ended);
    }
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  int64_t count_;
  const std::function<void(int64_t)>& task_;
  int seats_;
  std::atomic<int64_t> next_ = 0;
  std::atomic<int> workers_ = 0;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr error_;
};

}  // namespace

class ThreadPool::Queue : public std::enable_shared_from_this<Queue> {
 public:
  explicit Queue(int most_threads) : most_threads_(most_threads) {}

  void add(Job job, bool is_awaited) {
    const std::scoped_lock lock(mutex_);
    if (threads_ < most_threads_) start_thread();
    if (is_awaited) {
      awaited_.push_back(std::move(job));
    } else {
      posted_.push_front(std::move(job));
    }
  }

  /// The caller does alone what no thread can be had for.
  void add(const std::shared_ptr<ParallelLoop>& loop, int helpers) {
    {
      const std::scoped_lock lock(mutex_);
      loops_.push_back(loop);
      try {
        while (threads_ < helpers && !gate_.is_closed()) start_thread();
      } catch (const Error& error) {
        if (!std::exchange(lacks_threads_, true)) log(LogLevel::Info, "going on: {}", error.what());
      }
    }
    ++loops_added_;
  }

  void remove(const std::shared_ptr<ParallelLoop>& loop) {
    const std::scoped_lock lock(mutex_);
    std::erase(loops_, loop);
  }

  void clear() {
    std::deque<Job> awaited;
    std::deque<Job> posted;
    const std::scoped_lock lock(mutex_);
    awaited.swap(awaited_);
    posted.swap(posted_);
  }

 private:
  void start_thread() {
    gate_.enter();
    try {
      Reserve::start([self = shared_from_this(), &gate = gate_]() mutable {
        while (const Job job = self->take()) job();
        self.reset();
        gate.leave();
      });
    } catch (const std::system_error& error) {
      gate_.leave();
      fail(Fault::System, "cannot start a thread: {}", error.what());
    }
    ++threads_;
  }

  /// Nothing once this thread is no longer needed. Where there are loops, it waits a little.
  Job take() {
    for (bool waits = loops_added_ > 0;;) {
      const uint64_t seen = loops_added_;
      std::unique_lock lock(mutex_);
      if (Job job = gate_.is_closed() ? nullptr : next_job()) return job;
      if (!waits) {
        --threads_;
        return {};
      }
      lock.unlock();
      waits = spin_until([&] { return loops_added_ != seen; }) && !gate_.is_closed();
    }
  }

  Job next_job() {
    for (const std::shared_ptr<ParallelLoop>& loop : loops_) {
      if (loop->take_seat()) return [loop] { loop->work(); };
    }
    std::deque<Job>& jobs = awaited_.empty() ? posted_ : awaited_;
    if (jobs.empty()) return {};
    Job job = std::move(jobs.front());
    jobs.pop_front();
    return job;
  }

  Gate& gate_ = Gate::instance();
  std::mutex mutex_;
  std::vector<std::shared_ptr<ParallelLoop>> loops_;
  std::atomic<uint64_t> loops_added_ = 0;
  std::deque<Job> awaited_;
  std::deque<Job> posted_;
  int most_threads_;
  int threads_ = 0;
  bool lacks_threads_ = false;
};

ThreadPool::ThreadPool(int most_threads) : size_(std::max(most_threads, 1)) {}

ThreadPool::~ThreadPool() { queue_.get(size_).clear(); }

void ThreadPool::for_each(int64_t count, const std::function<void(int64_t)>& task) {
  if (count <= 1) return count == 1 ? task(0) : void();
  const int helpers = static_cast<int>(std::min<int64_t>(count, size_)) - 1;
  const auto loop = std::make_shared<ParallelLoop>(count, task, helpers);
  Queue& queue = queue_.get(size_);
  queue.add(loop, helpers);
  loop->work();
  queue.remove(loop);
  loop->finish();
}

void ThreadPool::post(Job job) { queue_.get(size_).add(std::move(job), false); }

void ThreadPool::run(std::vector<Job> jobs, Stage& stage) {
  const auto batch = std::make_shared<Batch>();
  const std::unique_ptr<Batch, void (*)(Batch*)> abandon(batch.get(),
                                                         [](Batch* x) { x->is_abandoned = true; });
  const int64_t count = std::ssize(jobs);
  for (Job& job : jobs) {
    const auto work = [batch, count, job = std::move(job)]() mutable {
      std::exception_ptr error;
      try {
        if (!batch->is_abandoned) std::exchange(job, nullptr)();
      } catch (...) {
        error = std::current_exception();
      }
      const std::scoped_lock lock(batch->mutex);
      if (!batch->error) batch->error = std::exchange(error, nullptr);
      if (++batch->done == count || batch->error) batch->ended.notify_one();
    };
    queue_.get(size_).add(work, true);
  }
  for (int64_t done = 0; done < count; stage.reach(done)) {
    std::unique_lock lock(batch->mutex);
    if (batch->done < count && !batch->error) batch->ended.wait_for(lock, Stage::kPollInterval);
    if (batch->error) std::rethrow_exception(batch->error);
    done = batch->done;
    if (done < count) Gate::instance().check_open();
  }
}

}  // namespace ingot
