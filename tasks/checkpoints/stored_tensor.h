// A tensor in a file, which is read only when its engine takes it.
#pragma once

#include <map>

#include "ingot/core.hpp"
#include "support/basics.h"
#include "support/os.h"

namespace ingot::tasks {

struct StoredTensor {
  ingot_type type = INGOT_UINT8;
  Shape shape;
  std::function<SharedBytes()> read;
  std::string file{};
  /// Such as gguf:q4_k, if its rows are made of such blocks. Its type is then uint8.
  std::string blocks{};
  int64_t row_bytes = 0;  ///< Only of those.

  [[nodiscard]] int64_t elements() const;
  [[nodiscard]] int64_t bytes() const;
  [[nodiscard]] bool is_real() const;
  /// Of a real one, or of integers that they hold exactly.
  [[nodiscard]] std::vector<float> floats() const;
};

using StoredTensors = std::map<std::string, StoredTensor>;

/// Fails unless the elements lie within the file.
StoredTensor stored_at(const std::shared_ptr<const os::InputFile>& file, int64_t offset,
                       StoredTensor outline);
StoredTensors read_safetensors(const std::string& path);

template <class T>
SharedBytes bytes_holding(std::vector<T> elements) {
  const auto owner = std::make_shared<const std::vector<T>>(std::move(elements));
  return {std::as_bytes(std::span(*owner)), owner};
}

StoredTensor of_floats(Shape shape, std::function<std::vector<float>()> make);
/// With a new first dimension. They must be alike.
StoredTensor stacked(const std::vector<StoredTensor>& parts);
/// Swaps the last two dimensions.
StoredTensor with_last_two_swapped(const StoredTensor& x);
/// Row i of the result is row `source(i)`. The rows of a vector are its elements.
StoredTensor with_rows_from(const StoredTensor& x, const std::function<int64_t(int64_t)>& source);

}  // namespace ingot::tasks
