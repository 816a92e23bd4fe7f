// How a block of a matrix product lies in shared memory and in registers.
#pragma once

#include "fragments.cuh"

namespace ingot {

/// `Config` has:
///   Element
///   kRows, kColumns                the block's tile; the columns of all parts together
///   kStepBytes                     of K, in each stage of the pipeline: 64 or 128
///   kStages, kSplits               K is shared among kSplits blocks
///   kWarpsM, kWarpsN, kWarpsK      how warps share the tile and each step
///   kOverlap                       see WarpgroupLoop
///   kParts                         see MatrixProduct, in codegen/spec/kernel.h
///   kConstantB                     B may be read before the kernel before this one ends
///   kRunsAtOnce                    how many epilogues' loads fit in registers
template <class Config>
struct MatmulTile : Config {
  static constexpr int kOwners = 32 * Config::kWarpsM * Config::kWarpsN;  ///< Those that store.
  static constexpr int kThreads = kOwners * Config::kWarpsK;
  static constexpr int kWidth = Config::kColumns / Config::kParts;
  static constexpr int kPieces = Config::kStepBytes / 16;
  static constexpr int kStageBytes = (Config::kRows + Config::kColumns) * Config::kStepBytes;
  static constexpr int kTilesM = Config::kRows / Config::kWarpsM / 16;
  static constexpr int kTilesN = Config::kColumns / Config::kWarpsN / 8;

  /// Warps take tiles of 16 rows in turn, as those of a warpgroup must.
  static constexpr int kTilePitch = 16 * Config::kWarpsM;

  using Sum = Vector<SumOf<typename Config::Element>, 4>;
  using Sums = Sum[kTilesM][kTilesN];

  static INGOT_INLINE int warp() { return thread_index() / 32; }
  static INGOT_INLINE int warp_row() { return warp() % Config::kWarpsM * 16; }
  static INGOT_INLINE int row_of_eighth(int i) {
    return warp_row() + i / 2 * kTilePitch + i % 2 * 8;
  }
  static INGOT_INLINE int warp_column() {
    return Config::kWarpsN == 1 ? 0 : warp() / Config::kWarpsM % Config::kWarpsN * kTilesN * 8;
  }
  static INGOT_INLINE int warp_k() { return Config::kWarpsK == 1 ? 0 : thread_index() / kOwners; }

  /// A stage has A's rows and then B's. Pieces are permuted within a row, so that one piece of
  /// eight rows covers all the banks. It is also the pattern that wgmma reads.
  static INGOT_INLINE unsigned offset(unsigned row, unsigned piece) {
    return row * Config::kStepBytes + (piece ^ (row / (8 / kPieces) % kPieces)) * 16;
  }

  /// Starts to copy `source(row, piece)` for `kCount` rows, to the rows from `start` on.
  template <int kCount, class Source>
  static INGOT_INLINE void copy_rows(unsigned start, const Source& source) {
    constexpr int kRowsAtOnce = kThreads / kPieces;
    const int first = thread_index() / kPieces;
    const int piece = thread_index() % kPieces;
#pragma unroll
    for (int row = 0; row < kCount; row += kRowsAtOnce) {
      if (row + kRowsAtOnce > kCount && first + row >= kCount) break;
      copy_async(start + offset(first, piece) + row * Config::kStepBytes,
                 source(first + row, piece));
    }
  }

  /// The same in two halves, for a source that starts loads and gives a function that makes the
  /// piece of them. This gives the second half, which takes `start`.
  template <int kCount, int kRow = 0, class Source>
  static INGOT_INLINE auto expand_rows(const Source& source) {
    if constexpr (kRow >= kCount) {
      return [](unsigned) {};
    } else {
      constexpr int kNext = kRow + kThreads / kPieces;
      const int first = thread_index() / kPieces;
      const int piece = thread_index() % kPieces;
      const bool is_spare = kNext > kCount && first + kRow >= kCount;
      const auto expand = source(is_spare ? 0 : first + kRow, piece);
      const auto rest = expand_rows<kCount, kNext>(source);
      return [=](unsigned start) {
        if (!is_spare)
          write_shared(start + offset(first, piece) + kRow * Config::kStepBytes, expand());
        rest(start);
      };
    }
  }
};

}  // namespace ingot
