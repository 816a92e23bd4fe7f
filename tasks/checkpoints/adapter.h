// LoRA adapters, as PEFT saves them. Each adds B A to the matrices of some layers.
#pragma once

#include "tasks/checkpoints/checkpoint.h"

namespace ingot::tasks {

struct Adapter {
  struct Factors {
    StoredTensor a;  ///< [rank, inputs]
    StoredTensor b;  ///< [outputs, rank], with the adapter's scale.
  };

  static Adapter read(const std::string& folder);

  /// An engine with this adapter. It replaces the one that the engine keeps apart, if any, and else
  /// is merged into the matrices.
  [[nodiscard]] Engine refit(const Engine& engine) const;

  std::string folder;
  std::map<std::string, Factors> layers;
  bool is_by_columns = false;  ///< The matrices have a column for each output.
};

}  // namespace ingot::tasks
