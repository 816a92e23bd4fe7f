#include "tasks/pictures/cuts.h"

namespace ingot::tasks {

// A tile's length leaves the same remainder as the picture's, so the last starts at a period too.
Cuts Cuts::around(int64_t core, int64_t size, const Overlap& overlap) {
  const int64_t margins = 2 * overlap.margin;
  if (size <= core + margins) return {size, {0}};
  const int64_t inside = size - margins;
  const int64_t even = round_up(ceil_div(inside, ceil_div(inside, core)), overlap.period);
  return of_length(std::min(even + margins + size % overlap.period, size), size, overlap);
}

Cuts Cuts::of_length(int64_t length, int64_t size, const Overlap& overlap) {
  const int64_t stride = (length - 2 * overlap.margin) / overlap.period * overlap.period;
  Cuts cuts{length, {0}};
  while (cuts.starts.back() + length < size)
    cuts.starts.push_back(std::min(cuts.starts.back() + stride, size - length));
  return cuts;
}

}  // namespace ingot::tasks
