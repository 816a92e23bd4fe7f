// Hearing of Ingot's log, and of its progress.
#pragma once

#include "ingot/core.hpp"

namespace ingot::inline v1 {

/// While it lives, it gets the log of the whole process. Have one at a time.
class LogListener {
 public:
  using Callback = std::function<void(ingot_log_level level, const char* message)>;

  explicit LogListener(Callback callback, ingot_log_level least = INGOT_LOG_WARNING)
      : callback_(std::move(callback)) {
    abi::check(ingot_set_log_callback(forward, this, least));
  }
  ~LogListener() { ingot_set_log_callback(nullptr, nullptr, INGOT_LOG_WARNING); }
  LogListener(const LogListener&) = delete;
  LogListener& operator=(const LogListener&) = delete;

 private:
  static void forward(void* self, ingot_log_level level, const char* message) {
    abi::shielded(false,
                  [&] { return static_cast<LogListener*>(self)->callback_(level, message), true; });
  }

  Callback callback_;
};

/// While it lives, it hears how this thread's calls go. Have one at a time on a thread.
class ProgressListener {
 public:
  /// Returns false, or throws, to cancel.
  using Callback = std::function<bool(const char* stage, int64_t done, int64_t total)>;

  explicit ProgressListener(Callback callback) : callback_(std::move(callback)) {
    abi::check(ingot_set_progress_callback(forward, this));
  }
  ~ProgressListener() { ingot_set_progress_callback(nullptr, nullptr); }
  ProgressListener(const ProgressListener&) = delete;
  ProgressListener& operator=(const ProgressListener&) = delete;

 private:
  static int32_t forward(void* self, const char* stage, int64_t done, int64_t total) {
    return abi::shielded(0, [&] {
      return static_cast<ProgressListener*>(self)->callback_(stage, done, total) ? 1 : 0;
    });
  }

  Callback callback_;
};

/// Records this process's calls in the folder `trace`.
inline void start_capture(const std::string& trace, const Options& options = {}) {
  abi::check(ingot_capture_start(trace.c_str(), abi::list(options).data()));
}
inline void stop_capture() { ingot_capture_stop(); }
/// Lets a capture that INGOT_CAPTURE started hold the weights and inputs that come from memory.
inline void allow_capture() { abi::check(ingot_allow_capture()); }

}  // namespace ingot::inline v1
