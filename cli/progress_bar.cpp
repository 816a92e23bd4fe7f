#include "cli/progress_bar.h"

#include <fmt/format.h>

#include "support/os.h"

namespace ingot::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kPatience{500};
constexpr std::chrono::milliseconds kInterval{100};
constexpr int64_t kWidth = 30;
constexpr const char* kWipe = "\r\x1b[K";

}  // namespace

ProgressBar::ProgressBar() : next_(Clock::now() + kPatience) {
  if (!os::has_terminal()) return;
  // What the command prints waits in this buffer, until the bar has been wiped.
  std::setvbuf(stdout, nullptr, _IOFBF, BUFSIZ);
  listener_.emplace(callback());
}

ProgressBar::~ProgressBar() { wipe(); }

ProgressListener::Callback ProgressBar::callback() {
  return [this](const char* stage, int64_t done, int64_t total) {
    show(stage, done, total);
    return true;
  };
}

void ProgressBar::wipe() {
  if (std::exchange(is_shown_, false)) std::fputs(kWipe, stderr);
}

void ProgressBar::show(const char* stage, int64_t done, int64_t total) {
  if (!listener_ || Clock::now() < next_) return;
  next_ = Clock::now() + kInterval;
  is_shown_ = true;
  const std::string bar =
      total == 0 ? ""
                 : fmt::format("[{:<{}}] {}/{}", std::string(kWidth * done / total, '#'), kWidth,
                               done, total);
  fmt::print(stderr, "{}{:<13}{}\r", kWipe, stage, bar);
}

}  // namespace ingot::cli
