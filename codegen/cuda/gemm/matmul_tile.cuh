// How a block of a matrix product lies in shared memory and in registers.
#pragma once

#include "fragments.cuh"

namespace ingot {

/// `Config` has:
///   Element
///   kRows, kColumns                the block's tile; the columns of all parts together
///   kStepBytes                     of K, in each stage of the pipeline: 64 or 128
///   kStages, kIsSplit              if it is, several blocks share K
///   kWarpsM, kWarpsN, kWarpsK      how warps share the tile and each step
///   kBand                          see place_job
///   kPiecesOfB                     that one call of its functor gives
///   kScaleBytes                    of a row in a slice, or zero
///   kOverlap                       see WarpgroupLoop
///   kParts                         see MatrixProduct, in codegen/spec/kernel.h
///   kConstantB                     B may be read before the kernel before this one ends
///   kStridedA, kStridedB           its rows lie evenly apart: see by_strides
///   kCachesA, kCachesB             its copies pass through L1: see Route
///   kRunsAtOnce                    how many epilogues' loads fit in registers
///   kLoadsEarly                    all of them do, even during the main loop
template <class Config>
struct MatmulTile : Config {
  static constexpr int kOwners = 32 * Config::kWarpsM * Config::kWarpsN;  ///< Those that store.
  static constexpr int kThreads = kOwners * Config::kWarpsK;
  static constexpr int kWidth = Config::kColumns / Config::kParts;
  static constexpr int kPieces = Config::kStepBytes / 16;
  static constexpr int kSlices = kPieces / 2;  ///< One is the depth of an instruction.
  static constexpr int kStageBytes =
      (Config::kRows + Config::kColumns) *
      (Config::kStepBytes + (Config::kScaleBytes > 0 ? 4 * kSlices : 0));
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

  /// After those, a word for each slice of each row has its scales, if there are any.
  static INGOT_INLINE unsigned offset_of_scales(unsigned row, unsigned slice) {
    return (Config::kRows + Config::kColumns) * Config::kStepBytes + (row * kSlices + slice) * 4;
  }

  static INGOT_INLINE unsigned stage_after(unsigned stage) {
    return stage == (Config::kStages - 1) * kStageBytes ? 0 : stage + kStageBytes;
  }
};

}  // namespace ingot
