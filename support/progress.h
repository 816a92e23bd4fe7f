// How long work says where it is, and is cancelled. Each thread has its own observer, which hears
// of the work that this thread waits for.
#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>

#include "support/basics.h"

namespace ingot {

/// Not an Error, so nothing that forgives errors swallows it.
class Cancelled : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "the call was cancelled"; }
};

/// Gives whether to go on. `total` is zero if it is not known.
using ProgressObserver = std::function<bool(const char* stage, int64_t done, int64_t total)>;

void observe_progress(ProgressObserver observer);
bool is_progress_observed();

/// While it lives, nobody hears of this thread's work, and so nobody can cancel it.
class Unobserved {
 public:
  Unobserved();
  ~Unobserved();
  Unobserved(const Unobserved&) = delete;
  Unobserved& operator=(const Unobserved&) = delete;

 private:
  ProgressObserver observer_;
};

/// While it lives, this thread's work is this stage. It is also a range for NVIDIA's profilers.
class Stage {
 public:
  explicit Stage(const char* name, int64_t total = 0);
  ~Stage();
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;

  void reach(int64_t done);
  void advance(int64_t more = 1) { reach(done_ + more); }

  /// Repeats the innermost stage's news if that is due, and so may throw Cancelled. It is cheap.
  static void poll();
  static constexpr std::chrono::milliseconds kPollInterval{10};

 private:
  void tell() const;

  const char* name_;
  int64_t done_ = 0;
  int64_t total_;
  Stage* outer_;
};

/// Visits the bytes in order, a few milliseconds' worth at a time, and polls between.
void for_each_piece(Bytes bytes, const std::function<void(Bytes)>& visit);

}  // namespace ingot
