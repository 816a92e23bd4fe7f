// As a plain product, a convolution fetches each pixel once for each tap, and waits on L2. Instead
// a kernel can fetch a patch of the image once, with its halo. The taps are then offsets into that.
#pragma once

#include "fragments.cuh"
#include "shared_rows.cuh"

namespace ingot {

/// Of the result. Each layer of a volume counts as an image.
template <class Index>
struct ImageSizes {
  Index images;
  Index height;
  Index width;
};

/// The results that a patch has along one axis. They lie `kDilation` apart, as the taps do, so that
/// in shared memory every convolution is a dense one.
template <int kLength, int kTaps, int kDilation, class Index>
class PatchAxis {
 public:
  static constexpr int kHalo = kLength + kTaps - 1;

  static INGOT_INLINE Index patches_in(Index size) {
    return (size + kLength * kDilation - 1) / (kLength * kDilation) * kDilation;
  }

  INGOT_INLINE PatchAxis(Index size, Index patch)
      : size_(size),
        first_(quotient(patch, kDilation) * kLength * kDilation + modulo(patch, kDilation)),
        count_(quotient(size - first_ + kDilation - 1, kDilation)) {}

  INGOT_INLINE bool has(int i) const { return i < count_; }

  /// A pixel is the first tap of the result at its place, or past the last result, a later tap of
  /// that.
  INGOT_INLINE Index nearest_result(int i) const {
    const Index place = first_ + least(i, count_ - 1) * kDilation;
    return kDilation == 1 ? place : most(place, 0);
  }
  INGOT_INLINE int tap_of(int i) const { return least(most(i - count_ + 1, 0), kTaps - 1); }
  INGOT_INLINE Index size() const { return size_; }

 private:
  Index size_, first_, count_;
};

/// `Config` has:
///   Element, kFilters           of a group
///   kTapsDeep                   each has a halo of its own
///   kTapsDown, kTapsAcross, kDilationDown, kDilationAcross
///   kPatchHeight, kPatchWidth   it is either one pixel high, or 16 wide
///   kChunks, kChunk             channels are fetched in this many chunks, of this many
///   kColumns, kRunLength        the block's filters, and how many adjacent ones a lane has
///   kByPieces                   see SharedRows
///   kConstantB, kCachesA                  see MatmulTile
/// The functors are those of matmul, whose steps go through the chunks of each tap. A pass takes
/// one halo through all its taps.
template <class Config, class Index>
class Patch {
  using Down = PatchAxis<Config::kPatchHeight, Config::kTapsDown, Config::kDilationDown, Index>;
  using Across =
      PatchAxis<Config::kPatchWidth, Config::kTapsAcross, Config::kDilationAcross, Index>;

 public:
  static constexpr int kHaloWidth = Across::kHalo;
  static constexpr int kTaps = Config::kTapsDown * Config::kTapsAcross;
  static constexpr int kPasses = Config::kTapsDeep * Config::kChunks;
  static constexpr int kChunkBytes = Config::kChunk * sizeof(typename Config::Element);
  static constexpr int kTiles = Config::kColumns / 8;
  static constexpr int kTilesInRun = Config::kRunLength / 2;
  using Halo = SharedRows<Down::kHalo * kHaloWidth, kChunkBytes, Config::kByPieces>;

  INGOT_INLINE Patch(const ImageSizes<Index>& sizes, Index index, Index group = 0)
      : group_(group),
        images_(sizes.images),
        image_(quotient(index, Across::patches_in(sizes.width) * Down::patches_in(sizes.height))),
        down_(sizes.height, modulo(quotient(index, Across::patches_in(sizes.width)),
                                   Down::patches_in(sizes.height))),
        across_(sizes.width, modulo(index, Across::patches_in(sizes.width))) {}

  INGOT_INLINE bool exists() const { return image_ < images_; }

  /// How many pixels of the halo a tap is from the first.
  static INGOT_INLINE unsigned offset_of(int tap) {
    return quotient(tap, Config::kTapsAcross) * kHaloWidth + modulo(tap, Config::kTapsAcross);
  }

  /// As the functors count.
  static INGOT_INLINE int step_of(int pass, int tap) {
    const int layer = Config::kTapsDeep == 1 ? 0 : quotient(pass, Config::kChunks);
    return (layer * (kTaps - 1) + tap) * Config::kChunks + pass;
  }

  template <int kThreads, class A>
  INGOT_INLINE void fetch(unsigned to, int pass, const A& a) const {
    Halo::template copy<kThreads, 4, Route{Config::kCachesA != 0}>(
        to, [&](unsigned pixel, int piece) {
          const int y = pixel / kHaloWidth;
          const int x = pixel % kHaloWidth;
          const int tap = down_.tap_of(y) * Config::kTapsAcross + across_.tap_of(x);
          return a(group_, nearest_row(y, x), step_of(pass, tap), piece);
        });
  }

  /// The weights that belong in a row of shared memory.
  template <class B>
  INGOT_INLINE auto weights(const B& b, int first_column, int slot, int step, int piece) const {
    return read_within<Config::kColumns>(
        first_column + column_in_slot<Config::kRunLength>(slot), Config::kFilters,
        [&](int column) { return b(group_, 0, column, step, piece); });
  }

  /// Of this lane's run in the `group`th four after `first_column`.
  template <class Epilogue>
  INGOT_INLINE auto begin_run(int y, int x, int first_column, int group,
                              const Epilogue& epilogue) const {
    const int column = first_column + (4 * group + lane_run()) * Config::kRunLength;
    return epilogue(group_, nearest_row(y, x),
                    quotient(least(column, Config::kFilters - 1), Config::kRunLength),
                    down_.has(y) && across_.has(x) && column < Config::kFilters);
  }

 private:
  INGOT_INLINE Index nearest_row(int y, int x) const {
    return (image_ * down_.size() + down_.nearest_result(y)) * across_.size() +
           across_.nearest_result(x);
  }

  Index group_, images_, image_;
  Down down_;
  Across across_;
};

}  // namespace ingot
