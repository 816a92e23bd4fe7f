// The operands of a matrix product, as TMA fetches them. The first is Matrices or Windows. The
// second is Matrices of kRunGroup columns, by (batch, part, group), whose map puts each column in
// its slot.
#pragma once

#include "matmul.cuh"
#include "pipeline.cuh"

namespace ingot {

struct WindowAxis {
  int places;
  int taps;
  int stride;
  int dilation;
  int margin;
};

/// The first operand of a convolution: a row for each window, and in it, each tap's channels.
struct Windows {
  INGOT_INLINE auto rows_from(int /*batch*/, int row) const {
    const int line = quotient(row, across.places);
    const int x = modulo(row, across.places) * across.stride - across.margin;
    const int y = modulo(line, down.places) * down.stride - down.margin;
    const int image = quotient(line, down.places);
    return [this, x, y, image](int step, unsigned to, unsigned barrier) {
      const int tap = quotient(step, steps_per_tap);
      copy_windows(to, barrier, map, modulo(step, steps_per_tap) * kBoxWidth, x, y, image,
                   modulo(tap, across.taps) * across.dilation,
                   quotient(tap, across.taps) * down.dilation);
    };
  }

  const TensorMap& map;
  int steps_per_tap;
  WindowAxis down;
  WindowAxis across;
};

/// Gives a function of (step, stage, barrier).
template <class Tile, class B>
INGOT_INLINE auto boxes_of_columns(const B& b, const MatmulJob<int>& job,
                                   const MatmulSizes<int>& sizes) {
  constexpr int kGroups = Tile::kColumns / kRunGroup;
  struct {
    int at[kGroups];
  } starts;
#pragma unroll
  for (int i = 0; i < kGroups; ++i) {
    const int column = least(job.column + i / Tile::kParts * kRunGroup, sizes.columns - 1);
    starts.at[i] = b.start(job.batch, i % Tile::kParts, quotient(column, kRunGroup));
  }
  return [&b, starts](int step, unsigned stage, unsigned barrier) {
#pragma unroll
    for (int i = 0; i < kGroups; ++i) {
      copy_box(stage + (Tile::kRows + i * kRunGroup) * kBoxRowBytes, barrier, b.map,
               step * kBoxWidth, 0, 0, 0, starts.at[i]);
    }
  };
}

/// The feed of warps that read their own operands. One of their threads asks for the boxes: a warp
/// of its own for that would leave the others too few registers.
template <class Tile, class Index, class A, class B>
class BoxCopies {
 public:
  INGOT_INLINE BoxCopies(const MatmulJob<int>& job, const MatmulSizes<int>& sizes, const A& a,
                         const B& b)
      : job_(job), sizes_(sizes), a_(a), b_(b), is_first_warp_(warp_index() == 0) {
    static_assert(Tile::kStepBytes == kBoxRowBytes);
    if (thread_index() == 0) {
      prefetch_map(b.map);
      prefetch_map(a.map);
      for (int i = 0; i < Tile::kStages; ++i) set_up_barrier(barrier_of(i * Tile::kStageBytes), 1);
      publish_to_warpgroups();
    }
    sync_block();
  }

  /// It comes first, and announces both.
  INGOT_INLINE auto fetch_b(int step, bool is_wanted) const {
    return [this, step, is_wanted](unsigned stage) {
      if (!asks(is_wanted)) return;
      arrive_and_announce(barrier_of(stage), Tile::kStageBytes);
      boxes_of_columns<Tile>(b_, job_, sizes_)(job_.first_step + step, stage, barrier_of(stage));
    };
  }
  INGOT_INLINE auto fetch_a(int step, bool is_wanted) const {
    return [this, step, is_wanted](unsigned stage) {
      if (asks(is_wanted))
        a_.rows_from(job_.batch, job_.row)(job_.first_step + step, stage, barrier_of(stage));
    };
  }
  static INGOT_INLINE void commit() {}
  template <int kPending>
  static INGOT_INLINE void await(unsigned stage, int fill, bool is_wanted) {
    if (is_wanted) wait_for_phase(barrier_of(stage), quotient(fill, Tile::kStages));
  }

 private:
  static INGOT_INLINE unsigned barrier_of(unsigned stage) {
    constexpr int kJoinBytes = (Tile::kWarpsK - 1) * Tile::kRows * Tile::kColumns * 4;
    return most(Tile::kStages * Tile::kStageBytes, kJoinBytes) + stage / Tile::kStageBytes * 8;
  }
  INGOT_INLINE bool asks(bool is_wanted) const {
    return is_wanted && is_first_warp_ && is_elected();
  }

  const MatmulJob<int>& job_;
  const MatmulSizes<int>& sizes_;
  const A& a_;
  const B& b_;
  bool is_first_warp_;
};

}  // namespace ingot
