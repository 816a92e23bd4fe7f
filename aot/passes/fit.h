// Brings a frame of any size to a model's size, with the pixels that Pillow's `resize` gives.
#pragma once

#include "aot/passes/pixels.h"

namespace ingot::aot {

struct Fit {
  enum class Mode : uint8_t { Stretch, Crop, Pad };
  enum class Filter : uint8_t { Bilinear, Bicubic };

  Mode mode = Mode::Stretch;
  Filter filter = Filter::Bicubic;
  double kept = 1;  ///< The share of the tighter side that a crop keeps.
  double gray = 0;  ///< Of the padding, where white is 1.
};

/// `levels` are the numbers of a frame of `type`, as float32. Its rows run along `row_axis`, and
/// its columns along the next. `size` is the height and the width that it gets.
ir::Value fitted(ir::Value levels, ir::DType type, int64_t row_axis, const ir::Shape& size,
                 const Fit& fit);

}  // namespace ingot::aot
