// Which weights a model has on its device now. They may be replaced, or unloaded, while contexts
// run: an inference sees all of one set.
#pragma once

#include "runtime/constants.h"

namespace ingot::runtime {

/// Safe on any thread.
class Weights {
 public:
  /// One queue's hold on the weights, which lasts until they are replaced or unloaded.
  class Lease {
   public:
    explicit Lease(Queue& queue) : queue_(&queue) {}
    /// The queue is not used once this returns.
    void end();

   private:
    friend class Weights;

    std::mutex mutex_;
    Queue* queue_;
    std::shared_ptr<Constants> constants_;
  };

  /// The weights stay as they are while this lives.
  struct Use {
    std::unique_lock<std::mutex> lock;
    const std::shared_ptr<Constants>& constants;
  };

  /// They are not loaded yet.
  Weights(Runtime& runtime, std::shared_ptr<const ir::Engine> engine, const WeightOptions& options)
      : runtime_(runtime), engine_(std::move(engine)), options_(options) {}

  /// All or nothing, so the old ones stay until the new ones are there.
  void load(std::shared_ptr<const ir::Engine> engine, const WeightOptions& options,
            const std::vector<const LoadedPlan*>& plans);
  void unload();

  std::shared_ptr<Lease> lease(Queue& queue);
  Use use(Lease& lease);

  std::shared_ptr<const ir::Engine> engine();
  WeightOptions options();
  /// Null if they are not loaded.
  std::shared_ptr<Constants> constants();

 private:
  void revoke_leases();

  Runtime& runtime_;
  std::mutex mutex_;  ///< A lease's is locked before this one, and never after.
  std::shared_ptr<const ir::Engine> engine_;
  WeightOptions options_;
  std::shared_ptr<Constants> constants_;
  std::vector<std::weak_ptr<Lease>> leases_;
};

/// Fails if the engine is weightless, and no values are to be made up.
void expect_values(const ir::Engine& engine, const WeightOptions& options);

}  // namespace ingot::runtime
