// Whether an engine would run on this machine, with every reason why not.
#pragma once

#include "runtime/memory/weights.h"

namespace ingot::runtime {

struct Obstacle {
  /// "version", "damage", "driver", "capability", "nvrtc", "nccl", "cpu", "memory", "code" or
  /// "weights".
  std::string kind;
  std::string message;
};
using Obstacles = std::vector<Obstacle>;

struct ValidityOptions {
  DeviceOptions device{};  ///< Its "auto" stands for a GPU.
  RuntimeOptions runtime{};
  int64_t weight_budget = INT64_MAX;
  bool allows_code = false;
  std::map<std::string, Ints> shapes{};
};

/// Reads only the start of the file, and makes no CUDA context.
Obstacles check_header(Bytes file, const std::string& name, const ValidityOptions& options);

/// Checks every byte, and plans the engine. A missing NVRTC is forgiven if the caches have all that
/// is needed.
Obstacles check_fully(const SharedBytes& file, const std::string& name,
                      const ValidityOptions& options);

}  // namespace ingot::runtime
