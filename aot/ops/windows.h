// The attributes of operators that slide a window over [N, C, ...].
#pragma once

#include "aot/call.h"

namespace ingot::aot {

struct PaddedWindow : Window {
  Syms before{0, 0};  ///< For each dimension of the image, N and C too.
  Syms after{0, 0};

  [[nodiscard]] Sym reach(size_t i) const { return (size[i] - 1) * dilations[i] + 1; }
  [[nodiscard]] Value padded(Value x, const Scalar& fill) const {
    return pad(x, before, after, filled(*x->graph, x->type, {}, fill));
  }
  /// How many places it has along each dimension of a padded image of this shape, but N and C.
  [[nodiscard]] Shape places(Graph& graph, const Shape& image) const;
};

/// Reads strides, dilations, pads and auto_pad.
PaddedWindow read_window(Call& call, const Shape& image, const Shape& size);
/// The same, with the size of these weights' filters, which kernel_shape may repeat.
PaddedWindow read_filter_window(Call& call, Value weights);

/// With the window and the groups that the call's attributes give.
Value convolve_as_told(Call& call, Value x, Value weights);

}  // namespace ingot::aot
