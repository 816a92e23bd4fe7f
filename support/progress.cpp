#include "support/progress.h"

#include <utility>

#include "support/os.h"
#include "support/ranges.h"

namespace ingot {
namespace {

using Clock = std::chrono::steady_clock;

thread_local Stage* innermost = nullptr;
thread_local Clock::time_point last_told;

ProgressObserver& own_observer() { return os::of_this_thread<ProgressObserver>(); }

}  // namespace

void observe_progress(ProgressObserver observer) { own_observer() = std::move(observer); }
bool is_progress_observed() { return own_observer() != nullptr; }

Unobserved::Unobserved() { observer_.swap(own_observer()); }
Unobserved::~Unobserved() { observer_.swap(own_observer()); }

Stage::Stage(const char* name, int64_t total) : name_(name), total_(total), outer_(innermost) {
  tell();
  innermost = this;
  begin_range(name);
}

Stage::~Stage() {
  end_range();
  innermost = outer_;
}

void Stage::reach(int64_t done) {
  if (std::exchange(done_, done) != done && done == total_) {
    tell();
  } else {
    poll();
  }
}

void Stage::poll() {
  if (innermost != nullptr && own_observer() && Clock::now() - last_told >= kPollInterval / 2)
    innermost->tell();
}

void for_each_piece(Bytes bytes, const std::function<void(Bytes)>& visit) {
  constexpr size_t kPieceBytes = size_t{4} << 20;
  for (size_t start = 0; start < bytes.size(); start += kPieceBytes) {
    Stage::poll();
    visit(bytes.subspan(start, std::min(kPieceBytes, bytes.size() - start)));
  }
}

void Stage::tell() const {
  if (!own_observer()) return;
  last_told = Clock::now();
  if (!own_observer()(name_, done_, total_)) throw Cancelled();
}

}  // namespace ingot
