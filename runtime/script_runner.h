// Runs an engine that is not straight. The host steers and reads back the sizes that data decides;
// all arithmetic on tensors stays on the device.
#pragma once

#include "runtime/memory_pool.h"
#include "runtime/segment_runner.h"

namespace ingot::runtime {

struct DeviceTensor {
  Ints shape;
  Allocation memory;  ///< It has no owner if it is the caller's.
};
using DeviceTensors = std::vector<DeviceTensor>;

class ScriptRunner {
 public:
  ScriptRunner(Model& model, Queue& queue, Scratch& scratch);

  /// No output shares memory with an input. `observe` sees each segment just before it runs.
  DeviceTensors run(ir::SymValues sizes, const DeviceTensors& inputs, const Observer& observe = {});

  void forget_tactics();
  /// In the last run.
  [[nodiscard]] int64_t launches() const { return launches_; }
  [[nodiscard]] int64_t bytes() const { return pool_.bytes(); }

 private:
  class Run;

  Model& model_;
  Queue& queue_;
  Scratch& scratch_;
  MemoryPool pool_;
  std::deque<SegmentRunner> segments_;
  std::map<int, int64_t> draws_;
  int64_t launches_ = 0;
};

}  // namespace ingot::runtime
