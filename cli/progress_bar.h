// Progress on a terminal.
#pragma once

#include <chrono>
#include <optional>

#include "ingot/observers.hpp"

namespace ingot::cli {

/// While it lives, work that takes a while is shown on standard error, if that is a terminal.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  /// For work that the library does not tell of.
  void show(const char* stage, int64_t done, int64_t total);
  ProgressListener::Callback callback();
  /// Before a command prints.
  void wipe();

 private:
  std::chrono::steady_clock::time_point next_;
  bool is_shown_ = false;
  std::optional<ProgressListener> listener_;
};

}  // namespace ingot::cli
