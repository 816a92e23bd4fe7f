// A buffer as the copy engine of sm_90 (TMA) is told of it. The engine copies boxes of its 16-bit
// elements to shared memory, in swizzled rows of 128 bytes, with zeros for what lies outside.
#pragma once

#include "ir/sym.h"

namespace ingot::codegen {

/// Axes are listed from the fastest, and all is counted in elements.
struct TensorMap {
  /// The places that a window's corner takes along one axis of an image.
  struct Sweep {
    int64_t start = 0;
    int64_t past_end = 0;  ///< How far its limit is from the image's.
    int64_t step = 1;

    bool operator==(const Sweep&) const = default;
  };

  int buffer = 0;
  ir::Sym offset;
  ir::Syms extents;
  ir::Syms strides;
  Ints box;
  /// With these, the axes are (channel, x, y, image), and a box is (channels, windows).
  std::vector<Sweep> sweeps{};

  bool operator==(const TensorMap&) const = default;
};

using TensorMaps = std::vector<TensorMap>;

}  // namespace ingot::codegen
