// An engine's weights on a device, as plans want them. All plans share them.
#pragma once

#include "runtime/kernels/variants.h"

namespace ingot::runtime {

struct WeightOptions {
  bool are_random = false;     ///< Lets an engine without weights run, for timing.
  int64_t budget = INT64_MAX;  ///< Of the device's memory. The rest is streamed from the host's.
};

/// Where a plan's constants are.
struct Placement {
  struct Place {
    Address address = 0;
    bool is_streamed = false;  ///< Each step that reads it fetches it into a window first.
  };

  std::vector<Place> places;  ///< For each of the plan's buffers.
  int64_t window_bytes = 0;
};

/// Safe on any thread.
class Constants {
 public:
  /// Weights that were stripped get seeded values.
  /// The budget is for each device.
  Constants(std::shared_ptr<const ir::Engine> engine, int64_t budget)
      : engine_(std::move(engine)), budget_(budget) {}

  /// Uploads and prepares what the plan's inferences read and is not there yet.
  std::shared_ptr<const Placement> place(const LoadedPlan& plan);

  [[nodiscard]] bool are_made_up() const { return are_made_up_; }
  [[nodiscard]] int64_t device_bytes() const { return device_bytes_; }
  [[nodiscard]] int64_t bytes_on(const Runtime& runtime);
  [[nodiscard]] int64_t streamed_bytes() const { return streamed_bytes_; }

 private:
  class Loader;

  struct OnDevice {
    std::unordered_map<Digest, Placement::Place> places;
    int64_t bytes = 0;
  };

  std::shared_ptr<const ir::Engine> engine_;
  bool are_made_up_ = engine_->is_stripped();
  int64_t budget_;
  std::mutex mutex_;
  std::vector<Allocation> allocations_;
  std::map<const Runtime*, OnDevice> devices_;
  std::map<const LoadedPlan*, std::shared_ptr<const Placement>> placements_;
  std::atomic<int64_t> device_bytes_ = 0;
  std::atomic<int64_t> streamed_bytes_ = 0;
};

/// What a constant takes of the memory that it stays in.
inline int64_t footprint(const jit::Buffer& constant) {
  return round_up(constant.bytes().constant(), jit::kAlignment);
}

// Which weights a model has on its device now. They may be replaced, or unloaded, while contexts
// run: an inference sees all of one set.

/// Safe on any thread.
class Weights {
 public:
  /// One queue's hold on the weights, which lasts until they are replaced or unloaded.
  class Guard {
   public:
    explicit Guard(Queue& queue) : queue_(&queue) {}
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
  Weights(std::shared_ptr<const ir::Engine> engine, const WeightOptions& options)
      : engine_(std::move(engine)), options_(options) {}

  /// All or nothing, so the old ones stay until the new ones are there.
  void load(std::shared_ptr<const ir::Engine> engine, const WeightOptions& options,
            const std::vector<const LoadedPlan*>& plans);
  void unload();

  std::shared_ptr<Guard> guard(Queue& queue);
  Use use(Guard& guard);

  std::shared_ptr<const ir::Engine> engine();
  WeightOptions options();
  /// Null if they are not loaded.
  std::shared_ptr<Constants> constants();

 private:
  void revoke_guards();

  std::mutex mutex_;  ///< A guard's is locked before this one, and never after.
  std::shared_ptr<const ir::Engine> engine_;
  WeightOptions options_;
  std::shared_ptr<Constants> constants_;
  std::vector<std::weak_ptr<Guard>> guards_;
};

/// Fails if the engine is weightless, and no values are to be made up.
void expect_values(const ir::Engine& engine, const WeightOptions& options);

}  // namespace ingot::runtime
