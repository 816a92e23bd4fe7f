// An engine's weights on a device, as plans want them. All plans share them.
#pragma once

#include "runtime/loaded_plan.h"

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
  Constants(Runtime& runtime, std::shared_ptr<const ir::Engine> engine, int64_t budget);

  /// Uploads and prepares what the plan's inferences read and is not there yet.
  std::shared_ptr<const Placement> place(const LoadedPlan& plan);

  [[nodiscard]] bool are_made_up() const { return are_made_up_; }
  [[nodiscard]] int64_t device_bytes() const { return device_bytes_; }
  [[nodiscard]] int64_t streamed_bytes() const { return streamed_bytes_; }

 private:
  class Loader;

  Runtime& runtime_;
  std::shared_ptr<const ir::Engine> engine_;
  bool are_made_up_ = engine_->is_stripped();
  int64_t budget_;
  std::mutex mutex_;
  std::vector<Allocation> allocations_;
  std::unordered_map<Digest, Placement::Place> places_;
  std::map<const LoadedPlan*, std::shared_ptr<const Placement>> placements_;
  std::atomic<int64_t> device_bytes_ = 0;
  std::atomic<int64_t> streamed_bytes_ = 0;
};

/// What a constant takes of the memory that it stays in.
inline int64_t footprint(const jit::Buffer& constant) {
  return round_up(constant.bytes().constant(), jit::kAlignment);
}

}  // namespace ingot::runtime
