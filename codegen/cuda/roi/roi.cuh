// A thread pools one bin of one region, for a few channels. See RoiAlign, in ir/composite_ops.h.
//
// Config: kSamples; kTakesLargest; kChannelsAreNeighbours, in the memory of the images.
#pragma once

#include "team.cuh"

namespace ingot {

template <class Index>
struct RoiSizes {
  Index items;
  Index vectors;  ///< Of channels.
  Index bins_down, bins_across;
  Index images, height, width;
};

/// The samples of one bin, along one axis.
template <class Config, class Real, class Index>
struct BinSamples {
  struct Taps {
    Index places[2];
    Real weights[2];
    bool is_inside;
  };

  INGOT_INLINE BinSamples(Real region, Real of_bins, Index bin, Index of_image)
      : start(region + bin * of_bins), step(of_bins), size(of_image) {
    if constexpr (Config::kSamples == 0) {
      count = step > 0 ? op::ceil(step) : 0;
      if (const Real before = op::floor((-1 - start) * count / step) - 1; before > 0)
        first = least(before, count);
      visited = count - first < 2 * size + 8 ? static_cast<Index>(count - first) : 2 * size + 8;
    }
  }

  INGOT_INLINE Taps operator[](Index i) const {
    const Real place = start + (first + i + Real(0.5)) * step / count;
    const bool is_inside = place >= -1 && place <= size;
    const Real within = is_inside ? least(most(place, Real(0)), Real(size - 1)) : 0;
    const Index low = least(static_cast<Index>(within), size - 1);
    return {{low, least(low + 1, size - 1)}, {1 - (within - low), within - low}, is_inside};
  }

  Real start;
  Real step;
  Index size;
  Real count = Config::kSamples;
  Real first = 0;
  Index visited = Config::kSamples;
};

/// x(image, vector, y, x) gives a vector of channels, and the epilogue takes one likewise.
template <class Config, class Index, class X, class Image, class Grid, class Epilogue>
INGOT_INLINE void align_regions(Index item, const RoiSizes<Index>& sizes, const X& x,
                                const Image& image_of, const Grid& grid, const Epilogue& epilogue) {
  using Real = decltype(grid(0, 0));
  using Pixel = decltype(x(0, 0, 0, 0));
  constexpr int kLanes = sizeof(Pixel) / sizeof(Real);
  wait_for_inputs();
  if (item >= sizes.items) return;
  const auto take_digit = [&](Index base) {
    const Index digit = modulo(item, base);
    item = quotient(item, base);
    return digit;
  };
  Index vector = Config::kChannelsAreNeighbours ? take_digit(sizes.vectors) : 0;
  const Index column = take_digit(sizes.bins_across);
  const Index row = take_digit(sizes.bins_down);
  if (!Config::kChannelsAreNeighbours) vector = take_digit(sizes.vectors);
  const auto image = static_cast<Index>(least(most(image_of(item), 0), sizes.images - 1));
  const BinSamples<Config, Real, Index> down(grid(item, 0), grid(item, 2), row, sizes.height);
  const BinSamples<Config, Real, Index> across(grid(item, 1), grid(item, 3), column, sizes.width);

  // The samples that are not visited are zero.
  const Real count = down.count * across.count;
  const bool sees_all = count > 0 && down.visited == down.count && across.visited == across.count;
  auto totals =
      splat<kLanes>(Config::kTakesLargest && sees_all ? Real(real(0xFF800000U)) : Real(0));
  for (Index i = 0; i < down.visited; ++i) {
    const auto rows = down[i];
    for (Index j = 0; j < across.visited; ++j) {
      const auto columns = across[j];
      const bool is_inside = rows.is_inside && columns.is_inside;
#pragma unroll
      for (int corner = 0; corner < 4; ++corner) {
        const Pixel pixel = x(image, vector, rows.places[corner / 2], columns.places[corner % 2]);
        const Real weight = rows.weights[corner / 2] * columns.weights[corner % 2];
#pragma unroll
        for (int lane = 0; lane < kLanes; ++lane) {
          const Real term = is_inside ? pixel.at[lane] * weight : 0;
          Real& total = totals.at[lane];
          total = Config::kTakesLargest ? op::max(total, term) : total + term;
        }
      }
    }
  }
#pragma unroll
  for (Real& total : totals.at)
    total = Config::kTakesLargest ? total : total / most(count, Real(1));
  epilogue(item, vector, row, column, totals);
}

}  // namespace ingot
