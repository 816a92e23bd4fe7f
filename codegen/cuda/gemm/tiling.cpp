#include "codegen/cuda/gemm/tiling.h"

#include <array>

#include "support/text.h"

namespace ingot::codegen::cuda::gemm {
namespace {

using enum MainLoop;

constexpr auto kShapes = std::to_array<Tiling>({
    {Scalar, 128, 64, 4, 2},
    {Scalar, 64, 64, 2, 2},
    {Scalar, 64, 64, 4, 1},
    {Scalar, 32, 32, 2, 1, 2},
    {TensorCore, 128, 256, 2, 4},
    {TensorCore, 256, 128, 4, 2},
    {TensorCore, 192, 128, 4, 2},
    {TensorCore, 128, 128, 2, 2},
    {TensorCore, 128, 128, 2, 4},
    {TensorCore, 96, 128, 2, 2},
    {TensorCore, 256, 64, 4, 1},
    {TensorCore, 256, 64, 4, 2},
    {TensorCore, 256, 64, 8, 1},
    {TensorCore, 128, 64, 2, 2},
    {TensorCore, 64, 128, 2, 2},
    {TensorCore, 256, 32, 4, 1},
    {TensorCore, 128, 32, 4, 1},
    {TensorCore, 64, 64, 2, 2},
    {TensorCore, 64, 64, 4, 1, 2},
    {TensorCore, 64, 32, 4, 1},
    {TensorCore, 64, 32, 4, 1, 2},
    {TensorCore, 32, 64, 2, 1, 2},
    {TensorCore, 32, 32, 2, 1, 2},
    {TensorCore, 32, 32, 2, 1, 4},
    {TensorCore, 16, 32, 1, 1, 4},
    {Warpgroup, 256, 128, 16},
    {Warpgroup, 256, 64, 16},
    {Warpgroup, 192, 192, 12},
    {Warpgroup, 192, 128, 12},
    {Warpgroup, 128, 256, 8},
    {Warpgroup, 128, 192, 8},
    {Warpgroup, 128, 160, 8},
    {Warpgroup, 128, 128, 8},
    {Warpgroup, 128, 96, 8},
    {Warpgroup, 128, 64, 8},
    {Warpgroup, 64, 128, 4},
    {Warpgroup, 64, 96, 4},
    {Warpgroup, 64, 64, 4},
    {Warpgroup, 64, 32, 4},
    {Pipeline, 128, 256, 8},
    {Pipeline, 256, 128, 8},
    {Pipeline, 256, 160, 8},
    {Pipeline, 256, 96, 8},
    {Pipeline, 192, 192, 12},
    {Pipeline, 192, 128, 12},
    {Pipeline, 128, 192, 8},
    {Pipeline, 128, 160, 8},
    {Pipeline, 128, 128, 8},
    {Pipeline, 128, 96, 8},
    {Pipeline, 128, 64, 8},
    {Pipeline, 128, 32, 8},
    {Pipeline, 128, 160, 4, 1, 1, 2},
    {Pipeline, 128, 128, 4, 1, 1, 2},
    {Pipeline, 128, 96, 4, 1, 1, 2},
    {Pipeline, 128, 64, 4, 1, 1, 2},
    {Pipeline, 64, 256, 4, 1, 1, 2},
    {Pipeline, 64, 128, 4, 1, 1, 2},
    {Pipeline, 64, 128, 4},
    {Pipeline, 64, 96, 4},
    {Pipeline, 64, 64, 4},
    {Pipeline, 64, 32, 4},
});

constexpr std::array<int64_t, 8> kSplits{1, 2, 3, 4, 6, 8, 12, 16};
constexpr int64_t kMostStages = 12;
/// For a thread in a step. The loads of more would fill its registers.
constexpr int64_t kMostExpandedBytes = 64;

/// Of a thread, beside the operands that pass through its registers, and its runs of float16 sums.
int64_t most_sums(const Tiling& shape, const ProductSizes& sizes, const Target& target) {
  if (sizes.is_rare) return 32;
  const bool expands_little =
      sizes.has_nibbles && shape.rows >= 2 * shape.columns && !sizes.sums_in_half;
  if (!target.has(Feature::CpAsync) || sizes.type == DType::Float32 || sizes.has_scales ||
      (sizes.expands_b && !expands_little))
    return 64;
  return sizes.sums_in_half ? 96 : INT64_MAX;
}

bool can_run(const Tiling& shape, const ProductSizes& sizes, const Target& target) {
  if ((shape.loop != Scalar) != uses_tensor_cores(sizes.type, target)) return false;
  // wgmma would truncate float32 rather than round it.
  const bool has_wgmma = target.has(Feature::Wgmma) && sizes.type != DType::Float32;
  if (shape.loop == Warpgroup && !has_wgmma) return false;
  // There, mma.sync has no instruction of its own for floats of 8 bits.
  if (shape.loop == TensorCore && has_wgmma && is_code(sizes.type)) return false;
  if (shape.loop == Pipeline && (!has_wgmma || !sizes.suits_tma)) return false;
  if (shape.teams > 1 && tiles_of(shape, sizes) <= target.processors) return false;
  if (shape.loop != Warpgroup && shape.sums_per_thread() > most_sums(shape, sizes, target))
    return false;
  return shape.columns / shape.warps_n % (32 * sizes.parts) == 0;
}

/// As many stages as fit in `bytes` and have work.
std::optional<Tiling> with_stages(Tiling tiling, int64_t bytes, const ProductSizes& sizes,
                                  const Target& target) {
  const int64_t spare = tiling.uses_warpgroups() ? 1 + tiling.overlap : 0;
  const int64_t fewest = tiling.loop == Pipeline ? 3 : std::max<int64_t>(2, spare + 1);
  int64_t steps = ceil_div(steps_of(tiling, sizes), tiling.splits);
  if (tiling.loop == Pipeline) steps *= ceil_div(tiles_of(tiling, sizes), target.processors);
  const int64_t useful =
      target.has(Feature::CpAsync) ? std::clamp(steps + spare, fewest, kMostStages) : 2;
  tiling.stages = std::min((bytes - tiling.barrier_bytes()) / tiling.stage_bytes(), useful);
  return tiling.stages >= fewest ? std::optional(tiling) : std::nullopt;
}

/// For one to four blocks on an SM.
void add_stagings(const Tiling& tiling, const ProductSizes& sizes, const Target& target,
                  std::vector<Tiling>& result) {
  for (const int64_t sharers : {1, 2, 3, 4}) {
    const auto staged = with_stages(
        tiling, std::min(target.sm_shared_bytes / sharers - kDriverBytes, target.shared_bytes),
        sizes, target);
    if (staged && (result.empty() || result.back() != *staged)) result.push_back(*staged);
  }
}

/// A thread of a scalar warp keeps two slices in registers, and the compiler hoists more of an
/// unrolled whole step, until the guards of an unknown depth no longer fit. For Blackwell, NVRTC 12
/// does so with wide warps. With tensor cores, 128 sums leave just enough for a whole step's
/// addresses.
bool needs_half_steps(const Tiling& tiling, const ProductSizes& sizes, const Target& target) {
  if (tiling.loop == TensorCore && !tiling.has_boxes) {
    const bool is_tall = tiling.rows > tiling.threads();
    if (sizes.expands_to_bytes() && is_tall) return true;
    const bool is_lean = sizes.has_nibbles && sizes.row_unit % tiling.rows == 0;
    return tiling.sums_per_thread() >= 128 &&
           ((sizes.taps > 1 && is_tall) || (sizes.expands_to_bytes() && !is_lean) ||
            target.has(Feature::SpillsSooner));
  }
  if (tiling.loop != Scalar) return false;
  return target.has(Feature::EagerLoads) ? tiling.columns / tiling.warps_n >= 64
                                         : tiling.sums_per_thread() >= 32 && !sizes.is_depth_known;
}

std::vector<Tiling> variations(Tiling tiling, const ProductSizes& sizes, const Target& target) {
  std::vector<Tiling> result;
  tiling.has_scales = sizes.has_scales;
  for (const int64_t step_bytes : {128, 64}) {
    tiling.step_bytes = step_bytes;
    if (step_bytes / 32 < tiling.warps_k || (tiling.uses_tma() && step_bytes != kBoxRowBytes))
      continue;
    if (sizes.expands_to_bytes() &&
        tiling.columns * step_bytes > kMostExpandedBytes * tiling.threads())
      continue;
    // Half steps are for short or odd rows, and for cards with little shared memory.
    const bool suits_whole_steps = target.has(Feature::Wgmma) && sizes.depth_bytes % 128 == 0;
    if (needs_half_steps(tiling, sizes, target) ? step_bytes == 128
                                                : step_bytes == 64 && suits_whole_steps)
      continue;
    for (const int64_t splits : kSplits) {
      tiling.splits = splits;
      const bool has_room = tiles_of(tiling, sizes) * splits <= 2 * target.processors;
      const bool has_work = sizes.is_depth_known && steps_of(tiling, sizes) >= 2 * splits;
      const bool is_full =
          sizes.expands_b && tiling.loop == TensorCore && tiling.sums_per_thread() > 64;
      if (splits > 1 && (is_full || !has_room || !has_work || tiling.teams > 1)) break;
      add_stagings(tiling, sizes, target, result);
      Tiling overlapped = tiling;
      overlapped.overlap = 1;
      if (tiling.loop == Warpgroup) add_stagings(overlapped, sizes, target, result);
    }
  }
  return result;
}

}  // namespace

std::string shape_of(const Tiling& tiling) {
  constexpr std::array kNames{"fma", "mma", "wgmma", "wgmma tma"};
  return fmt::format("{}{}{} {}x{}, warps {}x{}x{}{}", kNames[static_cast<size_t>(tiling.loop)],
                     tiling.has_scales ? " scaled" : "", tiling.has_boxes ? " tma" : "",
                     tiling.rows, tiling.columns, tiling.warps_m, tiling.warps_n, tiling.warps_k,
                     tiling.teams == 1 ? "" : ", two teams");
}

std::string to_string(const Tiling& tiling) {
  return fmt::format("{}, {} stages of {} B{}{}", shape_of(tiling), tiling.stages,
                     tiling.step_bytes, tiling.overlap == 0 ? "" : ", overlapped",
                     tiling.splits == 1 ? "" : fmt::format(", split {}", tiling.splits));
}

std::vector<Tiling> rank_tilings(const ProductSizes& sizes, const Target& target) {
  std::vector<std::pair<double, Tiling>> ranked;
  const auto add = [&](const Tiling& shape) {
    for (const Tiling& tiling : variations(shape, sizes, target))
      ranked.emplace_back(cost(tiling, sizes, target), tiling);
  };
  for (Tiling shape : kShapes) {
    if (!can_run(shape, sizes, target)) continue;
    add(shape);
    shape.has_boxes = shape.loop == TensorCore && sizes.suits_tma && !target.has(Feature::Wgmma);
    if (shape.has_boxes) add(shape);
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<double, Tiling>::first);
  return transformed(ranked, [](const auto& entry) { return entry.second; });
}

}  // namespace ingot::codegen::cuda::gemm
