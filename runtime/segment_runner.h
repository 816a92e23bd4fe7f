// Runs one segment of a script, again and again, and redoes only what has changed since last time.
#pragma once

#include "runtime/inference.h"
#include "runtime/scratch.h"

namespace ingot::runtime {

class SegmentRunner {
 public:
  SegmentRunner(Model& model, size_t index, Queue& queue, Scratch& scratch)
      : model_(model), index_(index), queue_(queue), scratch_(scratch) {}

  /// The addresses are those of the segment's inputs and outputs.
  const Inference& prepare(const ir::SymValues& sizes, const std::vector<Address>& inputs,
                           const std::vector<Address>& outputs);
  void launch();

 private:
  /// Gives whether any of them differs from last time.
  bool take_sizes(const ir::Names& names, const ir::SymValues& sizes);

  Model& model_;
  size_t index_;
  Queue& queue_;
  Scratch& scratch_;
  ir::SymValues sizes_;
  std::unique_ptr<Inference> inference_;
  std::vector<Address> addresses_;
  bool recurs_ = false;  ///< Its launches are those of last time.
  bool is_recorded_ = false;
  std::unique_ptr<Recording> recording_;
};

}  // namespace ingot::runtime
