// The ways to divide a matrix product among blocks and warps.
#pragma once

#include "codegen/cuda/common/tma.h"

namespace ingot::codegen::cuda::gemm {

enum class MainLoop : uint8_t { Scalar, TensorCore, Warpgroup, Pipeline };

/// See MatmulTile, in matmul_tile.cuh.
struct Tiling {
  MainLoop loop = MainLoop::TensorCore;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t warps_m = 1;
  int64_t warps_n = 1;
  int64_t warps_k = 1;
  int64_t teams = 1;
  int64_t step_bytes = 128;
  int64_t stages = 2;
  int64_t splits = 1;
  int64_t overlap = 0;
  bool has_boxes = false;  ///< TMA feeds the loop TensorCore, as it always does a Pipeline.
  bool has_scales = false;

  bool operator==(const Tiling&) const = default;

  [[nodiscard]] bool uses_warpgroups() const { return loop >= MainLoop::Warpgroup; }
  [[nodiscard]] bool uses_tma() const { return loop == MainLoop::Pipeline || has_boxes; }
  [[nodiscard]] int64_t consumers() const { return 32 * warps_m * warps_n * warps_k * teams; }
  [[nodiscard]] int64_t producers() const {
    return loop == MainLoop::Pipeline ? producer_threads(consumers(), sums_per_thread()) : 0;
  }
  [[nodiscard]] int64_t threads() const { return consumers() + producers(); }
  [[nodiscard]] int64_t sums_per_thread() const {
    return rows * columns / (32 * warps_m * warps_n);
  }
  [[nodiscard]] int64_t stage_bytes() const {
    return (rows + columns) * (step_bytes + (has_scales ? step_bytes / 8 : 0));
  }
  [[nodiscard]] int64_t barrier_bytes() const { return uses_tma() ? kBarrierBytes : 0; }
  [[nodiscard]] int64_t shared_bytes() const {
    return std::max(stages * stage_bytes(), (warps_k - 1) * rows * columns * 4) + barrier_bytes();
  }
};

/// The main loop, the tile and its warps.
std::string shape_of(const Tiling& tiling);
std::string to_string(const Tiling& tiling);

struct ProductSizes {
  DType type = DType::Float32;
  int64_t batch = 1;
  int64_t rows = 1;
  int64_t columns = 1;  ///< Of each part.
  int64_t depth_bytes = 1;
  int64_t parts = 1;
  bool is_depth_known = true;
  bool suits_tma = false;  ///< TMA can fetch both operands.
  bool expands_b = false;
  bool has_nibbles = false;
  bool has_scales = false;
  bool sums_in_half = false;
  bool is_rare = false;  ///< See Kernel.
  int64_t taps = 1;      ///< The rows that share each of A's bytes.
  int64_t row_unit = 1;  ///< It divides the rows, however many they turn out to be.

  [[nodiscard]] bool expands_to_bytes() const { return expands_b && size_of(type) == 1; }
};

inline int64_t steps_of(const Tiling& tiling, const ProductSizes& sizes) {
  return ceil_div(sizes.depth_bytes, tiling.step_bytes);
}

inline int64_t tiles_of(const Tiling& tiling, const ProductSizes& sizes) {
  return sizes.batch * ceil_div(sizes.rows, tiling.rows) *
         ceil_div(sizes.columns * sizes.parts, tiling.columns);
}

/// The tilings that the target can run, the most promising first.
std::vector<Tiling> rank_tilings(const ProductSizes& sizes, const Target& target);

// A model of how long a matrix product takes with a given tiling.

constexpr int64_t kDriverBytes = 1024;  ///< Of shared memory, for each block.

/// How many blocks fit on one SM.
int64_t residents(const Tiling& tiling, const ProductSizes& sizes, const Target& target);

/// The rows of tiles in a band that keeps the traffic to DRAM least. See place_job.
int64_t best_band(const Tiling& tiling, const ProductSizes& sizes, const Target& target);

/// In clocks. It leaves out what all tilings pay alike, such as the first reading of the operands.
double cost(const Tiling& tiling, const ProductSizes& sizes, const Target& target);

}  // namespace ingot::codegen::cuda::gemm
