// A forked child has none of its parent's threads, yet it inherits the locks that they held.
#pragma once

#include <atomic>
#include <memory>

#include "support/os.h"

namespace ingot {

/// An object that threads share. A forked child never touches its parent's, and makes its own.
template <class T>
class PerProcess {
 public:
  PerProcess() = default;
  ~PerProcess() {
    if (is_ours(owned_)) delete owned_;
  }
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;

  /// The first call in a process makes it from these arguments. Safe on any thread.
  T& get(const auto&... arguments) {
    Owned* owned = owned_;
    if (!is_ours(owned)) {
      auto made = std::make_unique<Owned>(Owned{std::make_shared<T>(arguments...)});
      if (owned_.compare_exchange_strong(owned, made.get())) owned = made.release();
    }
    return *owned->object;
  }

 private:
  struct Owned {
    std::shared_ptr<T> object;
    int64_t process = os::process_id();
  };

  static bool is_ours(const Owned* x) { return x != nullptr && x->process == os::process_id(); }

  std::atomic<Owned*> owned_ = nullptr;
};

}  // namespace ingot
