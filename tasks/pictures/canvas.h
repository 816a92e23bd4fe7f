// Cutting rectangles out of pictures on the host, and joining them.
#pragma once

#include <array>

#include "ingot/core.hpp"

namespace ingot::tasks {

/// Rows, and then columns.
using Extent = std::array<int64_t, 2>;

/// A dense picture. The axes before its rows count planes, and those after its columns, channels.
class Canvas {
 public:
  Canvas() = default;
  /// A blank one, like `model` but for its size.
  Canvas(const TensorView& model, size_t row_axis, const Extent& size);

  [[nodiscard]] TensorView view() const { return {type_, bytes_.data(), shape_}; }

  /// Fills it from the dense `picture`, starting at `corner`. Past its end, that repeats its edge.
  void cut_from(const TensorView& picture, const Extent& corner);

  /// Where a part goes along one axis. Its pixels take over from those that are there between
  /// `fade_from` and `fade_to`.
  struct Seam {
    size_t axis;
    int64_t start;
    int64_t fade_from;
    int64_t fade_to;
  };
  /// What does not fit is left out.
  void join(const TensorView& part, const Seam& seam);

 private:
  ingot_type type_ = INGOT_UINT8;
  Shape shape_;
  size_t row_axis_ = 0;
  std::vector<std::byte> bytes_;
};

}  // namespace ingot::tasks
