// Where a picture is cut into tiles, along one axis.
#pragma once

#include "support/basics.h"

namespace ingot::tasks {

struct Overlap {
  int64_t margin = 0;  ///< What a tile has of each neighbour's pixels. A multiple of the period.
  int64_t period = 1;  ///< Tiles start at multiples of this.
  /// The margin holds the model's receptive field, so it can be cut off. Else seams are blended.
  bool is_enough = false;
};

/// All tiles have one length, so one set of kernels runs them.
struct Cuts {
  int64_t length = 0;
  Ints starts;

  /// For a model that takes any size. Besides its margins, a tile has about `core` pixels or fewer.
  static Cuts around(int64_t core, int64_t size, const Overlap& overlap);
  /// For a model that takes only `length`, which is more than the margins and a period.
  static Cuts of_length(int64_t length, int64_t size, const Overlap& overlap);
};

}  // namespace ingot::tasks
