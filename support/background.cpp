#include "support/background.h"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "support/error.h"
#include "support/os.h"

namespace ingot {
namespace {

/// Counts the process's working threads, and has its exit wait for them.
class Gate {
 public:
  /// It outlives the globals.
  static Gate& instance() {
    static Gate& gate = *new Gate;
    return gate;
  }

  void enter() {
    const std::scoped_lock lock(mutex_);
    check_open();
    process_ = os::process_id();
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
    if (gate.process_ != os::process_id()) return;  // A fork has none of its parent's threads.
    std::unique_lock lock(gate.mutex_);
    gate.emptied_.wait(lock, [&] { return gate.inside_ == 0; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable emptied_;
  int inside_ = 0;
  std::atomic<int64_t> process_ = 0;
  std::atomic<bool> is_closed_ = false;
};

[[maybe_unused]] const bool kIsGuarded = (os::before_exit(Gate::close), true);

/// Threads are used again, and never end. With new ones for each load of CUDA kernels, the process
/// grew by some hundred bytes a kernel.
class Reserve {
 public:
  static void start(Background::Job job) {
    static Reserve& reserve = *new Reserve;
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
    Background::Job job;
  };

  Seat* take_seat() {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(process_, os::process_id()) != os::process_id()) idle_.clear();  // A fork.
    if (idle_.empty()) return nullptr;
    Seat* seat = idle_.front();
    idle_.pop_front();
    return seat;
  }

  void sit(Seat& seat) {
    const std::scoped_lock lock(mutex_);
    idle_.push_front(&seat);
  }

  [[noreturn]] void serve(Background::Job job) {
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
  int64_t process_ = 0;
};

struct Batch {
  std::mutex mutex;
  std::condition_variable ended;
  int64_t done = 0;
  std::exception_ptr error;
  std::atomic<bool> is_abandoned = false;
};

}  // namespace

struct Background::Queue : std::enable_shared_from_this<Queue> {
  explicit Queue(int most_threads) : spare_threads(most_threads) {}

  void add(Job job, bool is_awaited) {
    const std::scoped_lock lock(mutex);
    if (spare_threads > 0) start_thread();
    if (is_awaited) {
      awaited.push_back(std::move(job));
    } else {
      posted.push_front(std::move(job));
    }
  }

  void start_thread() {
    Gate::instance().enter();
    try {
      Reserve::start([self = shared_from_this()]() mutable {
        while (const Job job = self->take()) job();
        self.reset();
        Gate::instance().leave();
      });
    } catch (const std::system_error& error) {
      Gate::instance().leave();
      fail(Fault::System, "cannot start a thread: {}", error.what());
    }
    --spare_threads;
  }

  Job take() {
    const std::scoped_lock lock(mutex);
    std::deque<Job>& jobs = awaited.empty() ? posted : awaited;
    if (jobs.empty() || Gate::instance().is_closed()) {
      ++spare_threads;
      return {};
    }
    Job job = std::move(jobs.front());
    jobs.pop_front();
    return job;
  }

  std::mutex mutex;
  std::deque<Job> awaited;
  std::deque<Job> posted;
  int spare_threads;
};

Background::Background(int most_threads) : queue_(std::make_shared<Queue>(most_threads)) {}

Background::~Background() {
  std::deque<Job> awaited;
  std::deque<Job> posted;
  const std::scoped_lock lock(queue_->mutex);
  awaited.swap(queue_->awaited);
  posted.swap(queue_->posted);
}

void Background::post(Job job) { queue_->add(std::move(job), false); }

void Background::run(std::vector<Job> jobs, Stage& stage) {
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
    queue_->add(work, true);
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
