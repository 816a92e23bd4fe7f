// A context's collectives: their launches, and the checks that all ranks make the same ones.
#pragma once

#include "runtime/exec/model.h"
#include "runtime/ranks/agreement.h"

namespace ingot::runtime {

class Collectives {
 public:
  Collectives(Model& model, Queue& queue);

  /// Before and after each inference that is not being captured.
  void begin();
  void end();

  [[nodiscard]] Launch launch_for(ir::Value node, Address from, Address to, int64_t count) const {
    return {&functions_.at(node->id), 0, {from, to, static_cast<uint64_t>(count)}};
  }
  /// Is told of each launch that this inference has made.
  void note(const Launch& launch);
  /// Bounds the wait for the queue's work so far.
  void watch() { communicator_.watch(queue_.mark()); }
  /// Fails if the work that has ended did not go as it should have.
  void expect_sound() { agreement_.expect(); }

 private:
  Model& model_;
  Queue& queue_;
  Communicator& communicator_;
  Agreement agreement_;
  std::map<int, ForeignFunction> functions_;  ///< By the node's id.
  std::map<const Function*, std::string> kinds_;
  /// From one inference to the next, or by design from rank to rank. Then the ranks compare their
  /// requests after each inference.
  bool may_vary_;
  bool must_compare_engines_;
  Hasher requests_;
};

}  // namespace ingot::runtime
