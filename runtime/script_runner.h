// Runs an engine that is not straight. The host steers and reads back the sizes that data decides;
// all arithmetic on tensors stays on the device.
#pragma once

#include "runtime/memory_pool.h"
#include "runtime/ports.h"
#include "runtime/stretch_runner.h"

namespace ingot::runtime {

class ScriptRunner {
 public:
  explicit ScriptRunner(Workplace& workplace);

  /// No output shares memory with an input. `observe` sees each segment just before it runs.
  DeviceTensors run(const DeviceTensors& inputs, const Observer& observe = {});

  void reconsider();
  [[nodiscard]] int64_t bytes() const { return pool_.bytes(); }

 private:
  class Run;

  Workplace& workplace_;
  MemoryPool pool_;
  std::deque<StretchRunner> segments_;
};

}  // namespace ingot::runtime
