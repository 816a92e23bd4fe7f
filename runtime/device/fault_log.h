// How kernels tell the host that an inference went wrong. Each step with hazards has a word of its
// own, in memory that both can reach, and writes there which of them it met. The values for
// the message of a size that does not fit go in the words after that one.
#pragma once

#include "jit/fuse/plan.h"
#include "runtime/device/device.h"

namespace ingot::runtime {

class FaultLog {
 public:
  /// Steps beyond this many, less one, share a word, and go unnamed.
  static constexpr int64_t kWords = 16 << 10;
  static constexpr int64_t kBytes = kWords * sizeof(uint32_t);

  /// `memory` is that many bytes, on the host.
  explicit FaultLog(Allocation memory);

  [[nodiscard]] const Allocation& memory() const { return memory_; }
  Address word_for(const jit::Step& step);

  /// What seeded weights lead to says nothing of the model, so their overflow is no fault.
  void set_weights_made_up(bool are_made_up) { are_weights_made_up_ = are_made_up; }

  /// What the earliest step met, since the others may only follow from it. Null if all is well.
  [[nodiscard]] const jit::Hazard* first() const;
  /// Fails with that, and forgets all.
  void report();

 private:
  friend class OverlookOverflow;

  [[nodiscard]] std::span<uint32_t> words() const;
  void add_word(jit::Hazards hazards, int64_t values);
  [[nodiscard]] size_t first_word() const;
  [[nodiscard]] std::string message_of(size_t word) const;
  [[nodiscard]] const jit::Hazard* met_by(size_t word) const;

  Allocation memory_;
  std::vector<jit::Hazards> hazards_;  ///< Of each word that is in use. Those for values have none.
  std::map<jit::Hazards, size_t> places_;
  bool are_weights_made_up_ = false;
  int overlookers_ = 0;
};

/// While it lives, overflow is no fault: kernels are being timed, or the overflow is being sought.
class OverlookOverflow {
 public:
  /// It first reports the faults of earlier work.
  explicit OverlookOverflow(Queue& queue);
  ~OverlookOverflow();
  OverlookOverflow(const OverlookOverflow&) = delete;
  OverlookOverflow& operator=(const OverlookOverflow&) = delete;

 private:
  Queue& queue_;
};

/// Waits for the queue, and fails if a kernel reported a fault.
void finish(Queue& queue);
/// For destructors: it only logs a failure.
void wait_quietly(Queue& queue) noexcept;

}  // namespace ingot::runtime
