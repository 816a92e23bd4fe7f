// A rank's connection to the others. A collective whose peer has gone would spin for ever, so a
// thread watches those under way. It aborts the communicator, which ends them, once NCCL reports a
// failure or one is overdue. From then on every use fails, with the reason.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "runtime/device/device.h"
#include "runtime/ranks/nccl.h"
#include "support/error.h"

namespace ingot::runtime {

struct RankOptions {
  int rank = 0;
  int ranks = 1;
  std::string id{};
  std::chrono::duration<double> timeout{60};
};

/// Safe on any thread.
class Communicator {
 public:
  /// Waits for the other ranks.
  static std::unique_ptr<Communicator> join(const Device& device, const RankOptions& options);
  /// The app's, which this never destroys, but may abort.
  static std::unique_ptr<Communicator> borrow(const Device& device, void* handle,
                                              std::chrono::duration<double> timeout);
  ~Communicator();
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  [[nodiscard]] const RankOptions& options() const { return options_; }

  /// Its arguments are the operand's address, the result's, and the number of the operand's
  /// elements.
  ForeignFunction function_for(const ir::flow::Collective& op, ir::DType type);
  /// The work up to this event has the timeout to end, from when that before it has ended.
  void watch(std::shared_ptr<const Event> end);

  /// Only the first reason counts.
  void give_up(const Error& reason);
  [[nodiscard]] bool has_failed() const { return has_failed_; }
  void expect_sound();

 private:
  using Clock = std::chrono::steady_clock;

  Communicator(const Device& device, RankOptions options);

  /// Makes a request of NCCL, and waits until that has taken it.
  void call(const std::function<Nccl::Result()>& request);
  Nccl::Result start(const ir::flow::Collective& op, ir::DType type, const Launch& launch,
                     void* stream);
  Nccl::Result send_and_receive(const ir::flow::Collective& op, Address from, Address to,
                                size_t bytes, void* stream);
  void give_up_after(Nccl::Result result);

  void keep_watch();
  bool is_overdue();
  void ask_for_errors();

  const Device& device_;
  RankOptions options_;
  Nccl nccl_ = Nccl::open();
  Nccl::Handle handle_ = nullptr;
  bool is_own_ = false;
  std::timed_mutex calling_;  ///< NCCL takes one thread at a time.

  std::mutex mutex_;  ///< For all that follows.
  std::condition_variable has_news_;
  std::deque<std::shared_ptr<const Event>> awaited_;
  Clock::time_point awaited_since_;
  std::optional<Clock::time_point> calling_since_;
  std::optional<Error> failure_;
  std::atomic<bool> has_failed_ = false;
  bool is_ending_ = false;
  std::thread watchdog_;
};

}  // namespace ingot::runtime
