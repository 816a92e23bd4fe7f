// As a plain product, a convolution fetches each pixel once for each tap, and waits on L2. Instead
// a kernel can fetch a patch of the image once, with its halo. The taps are then offsets into that.
#pragma once

#include "fragments.cuh"
#include "shared_rows.cuh"

namespace ingot {

/// Of the result.
template <class Index>
struct ImageSizes {
  Index images;
  Index height;
  Index width;
};

/// `Config` has:
///   Element, kFilters, kTapsDown, kTapsAcross
///   kPatchHeight        a patch is kWidth wide
///   kChunks, kChunk     channels are fetched in this many chunks, of this many
///   kByPieces           see SharedRows
///   kConstantB          see MatmulTile
/// The functors are those of matmul, whose steps go through the chunks of each tap.
template <class Config, class Index>
class Patch {
 public:
  static constexpr int kWidth = 16;
  static constexpr int kHaloWidth = kWidth + Config::kTapsAcross - 1;
  static constexpr int kTaps = Config::kTapsDown * Config::kTapsAcross;
  static constexpr int kChunkBytes = Config::kChunk * sizeof(typename Config::Element);
  using Halo = SharedRows<(Config::kPatchHeight + Config::kTapsDown - 1) * kHaloWidth, kChunkBytes,
                          Config::kByPieces>;

  INGOT_INLINE Patch(const ImageSizes<Index>& sizes, Index index) : sizes_(sizes) {
    const Index across = (sizes.width + kWidth - 1) / kWidth;
    const Index down = (sizes.height + Config::kPatchHeight - 1) / Config::kPatchHeight;
    image_ = quotient(index, across * down);
    top_ = modulo(quotient(index, across), down) * Config::kPatchHeight;
    left_ = modulo(index, across) * kWidth;
  }

  INGOT_INLINE bool exists() const { return image_ < sizes_.images; }

  /// How many pixels of the halo a tap is from the first.
  static INGOT_INLINE unsigned offset_of(int tap) {
    return quotient(tap, Config::kTapsAcross) * kHaloWidth + modulo(tap, Config::kTapsAcross);
  }

  /// A pixel is the first tap of the result at its place, or past the last result, a later tap of
  /// that.
  template <int kThreads, class A>
  INGOT_INLINE void fetch(unsigned to, int chunk, const A& a) const {
    Halo::template copy<kThreads, 4>(to, [&](unsigned pixel, int piece) {
      const Index y = top_ + pixel / kHaloWidth;
      const Index x = left_ + pixel % kHaloWidth;
      const Index tap =
          least(most(y - sizes_.height + 1, 0), Config::kTapsDown - 1) * Config::kTapsAcross +
          least(most(x - sizes_.width + 1, 0), Config::kTapsAcross - 1);
      return a(0, nearest_row(y, x), tap * Config::kChunks + chunk, piece);
    });
  }

  template <class Epilogue>
  INGOT_INLINE auto begin_run(int down, int across, int column, const Epilogue& epilogue) const {
    const Index y = top_ + down;
    const Index x = left_ + across;
    return epilogue(0, nearest_row(y, x), quotient(least(column, Config::kFilters - 1), kRun),
                    y < sizes_.height && x < sizes_.width && column < Config::kFilters);
  }

 private:
  INGOT_INLINE Index nearest_row(Index y, Index x) const {
    return (image_ * sizes_.height + least(y, sizes_.height - 1)) * sizes_.width +
           least(x, sizes_.width - 1);
  }

  ImageSizes<Index> sizes_;
  Index image_, top_, left_;
};

}  // namespace ingot
