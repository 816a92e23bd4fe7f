// A layer's matrix, however a checkpoint has packed it. Codes and scales are only ever moved, into
// forms that the builder's operators take, so their values stay exact.
#pragma once

#include "tasks/checkpoints/checkpoint.h"

namespace ingot::tasks {

/// It has a row for each output. A stack of them has one more dimension in each tensor.
struct Matrix {
  enum class Kind : uint8_t {
    Plain,
    Blocks,    ///< One of GGUF's formats, times `scales` if it has them.
    Integers,  ///< Of `bits` bits, side by side in bytes, as are the zero points.
    Float8,
  };

  Kind kind = Kind::Plain;
  StoredTensor codes{};
  std::optional<StoredTensor> scales{};  ///< For each `block` of a row.
  std::optional<StoredTensor> zeros{};
  int64_t block = 0;
  int64_t bits = 0;
  Ints inputs{};  ///< Which of them each column is for, if they are not in order.
};

/// Fails unless the checkpoint is quantized in a way that `take_matrix` knows, or not at all.
void expect_known_quantization(const Settings& config);
bool has_matrix(const Checkpoint& checkpoint, const std::string& layer);
/// `shape` is [outputs, inputs], perhaps after a number of experts.
Matrix take_matrix(Checkpoint& checkpoint, const std::string& layer, const Shape& shape);
Matrix stacked(const std::vector<Matrix>& experts);

}  // namespace ingot::tasks
