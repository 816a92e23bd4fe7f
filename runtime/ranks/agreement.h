// NCCL trusts that all ranks ask the same of it. If they do not, it hangs or mixes up their
// tensors. So they show each other a word that stands for what they ask.
#pragma once

#include "runtime/kernels/runtime.h"

namespace ingot::runtime {

/// For one queue.
class Agreement {
 public:
  Agreement(Runtime& runtime, Queue& queue);

  /// It does not wait. If the words differ, the communicator later gives up, with this complaint.
  void show(uint64_t word, std::string_view complaint);
  /// Looks at the words that have come back, and fails if the communicator has given up.
  void expect();

 private:
  struct Shown {
    std::unique_ptr<Transfer> words;
    std::shared_ptr<const Event> arrival;
    std::string_view complaint;
  };

  Communicator& communicator_;
  Queue& queue_;
  int64_t ranks_ = communicator_.options().ranks;
  ForeignFunction gather_;
  Allocation memory_;  ///< This rank's word, and then all of theirs.
  std::optional<uint64_t> own_;
  std::deque<Shown> shown_;
};

}  // namespace ingot::runtime
