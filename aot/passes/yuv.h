// NV12 and P010: a plane of luma, and a plane of U and V in pairs, one for each 2 × 2 pixels.
#pragma once

#include "aot/passes/pixels.h"

namespace ingot::aot {

struct Yuv {
  /// The shares of red and of blue in luma.
  struct Matrix {
    double red;
    double blue;
  };
  static constexpr Matrix kBt601{0.299, 0.114};
  static constexpr Matrix kBt709{0.2126, 0.0722};
  static constexpr Matrix kBt2020{0.2627, 0.0593};

  int bits = 8;  ///< Ten lie at the top of a uint16.
  Matrix matrix = kBt709;
  bool is_full_range = false;

  [[nodiscard]] ir::DType type() const { return bits == 8 ? ir::DType::UInt8 : ir::DType::UInt16; }
};

struct YuvPlanes {
  ir::Value luma;    ///< [N, H, W, 1]
  ir::Value chroma;  ///< [N, ⌈H / 2⌉, ⌈W / 2⌉, 2]
};

ir::Shape chroma_shape(const ir::Shape& luma);

/// RGB is [N, H, W, 3], with the white of the planes' type. This gives it as float32.
ir::Value to_rgb(const YuvPlanes& planes, const Yuv& format);
YuvPlanes to_yuv(ir::Value rgb, const Yuv& format);

}  // namespace ingot::aot
