// The log of `ingot exec`.
#pragma once

#include <chrono>
#include <string>

namespace ingot::exec {

/// Prints a line after trtexec's prefix. The level is V, I, W or E, and the last two go to standard
/// error.
void say(const std::string& line, char level = 'I');

class Stopwatch {
 public:
  [[nodiscard]] double milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace ingot::exec
