// An engine's weights on a device, as plans want them. All plans share them.
#pragma once

#include "runtime/scratch.h"

namespace ingot::runtime {

class Constants {
 public:
  /// Weights that were stripped get seeded values.
  Constants(Runtime& runtime, const ir::Engine& engine) : runtime_(runtime), engine_(engine) {}

  /// Uploads and prepares what the plan's inferences read and is not there yet. Gives an address
  /// for each of the plan's buffers, which means something for those constants.
  std::vector<Address> prepare(const jit::Plan& plan);

  [[nodiscard]] int64_t bytes() const;

 private:
  class Loader;

  Runtime& runtime_;
  const ir::Engine& engine_;
  std::vector<Allocation> allocations_;
  std::unordered_map<Digest, Address> resident_;
};

}  // namespace ingot::runtime
