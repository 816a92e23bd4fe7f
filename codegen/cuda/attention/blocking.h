// The ways to divide attention among blocks and warps, and what they cost.
#pragma once

#include "codegen/cuda/common/tma.h"

namespace ingot::codegen::cuda::attention {

constexpr int64_t kSlabBytes = 128;

/// See AttentionTile.
struct Blocking {
  int64_t warps = 4;
  int64_t tiles_m = 1;
  int64_t keys = 64;
  int64_t splits = 1;
  bool by_warpgroups = false;
  bool is_pipelined = false;
  int64_t stages = 2;
  bool is_in_slabs = false;  ///< Else the queries stay in shared memory.
  bool is_scalar = false;
  bool overlaps = false;
  int64_t windows = 1;
  bool joins_windows = false;  ///< They are the splits of one tile.

  [[nodiscard]] int64_t rows() const { return 16 * tiles_m * warps; }
};

std::string shape_of(const Blocking& blocking);
std::string to_string(const Blocking& blocking);
int64_t value_tiles(const Attention& attention, const Blocking& blocking);
/// What one split of a tile leaves to be joined.
int64_t bytes_of_split(const Attention& attention, const Blocking& blocking);
int64_t shared_bytes(const Attention& attention, const Blocking& blocking);
/// Those that hold the sums, the scores and their bias.
int64_t registers(const Attention& attention, const Blocking& blocking);

/// Keys in groups let a lane load its bias in whole vectors, but a group cannot end early.
bool has_key_groups(const Attention& attention);
/// The queries, the keys and the values, if TMA can fetch them all.
std::vector<Matrices> boxes_of(Attention attention);
/// Of the values. Scores keep float32, and so does all in slabs, which has no registers to spare.
bool sums_in_half(const Attention& attention, const Target& target);
/// The kernel folds a positive scale into its exponentials, unless there is a bias to add first.
bool has_bias(const Attention& attention);

/// In clocks, roughly.
double cost(const Attention& attention, const Blocking& blocking, const Target& target,
            const ir::SymValues& sizes);
/// Those that fit, the most promising first.
std::vector<Blocking> rank_blockings(const Attention& attention, const Kernel& kernel,
                                     const Target& target, const ir::SymValues& sizes);

}  // namespace ingot::codegen::cuda::attention
