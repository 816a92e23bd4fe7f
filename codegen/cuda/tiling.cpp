#include "codegen/cuda/tiling.h"

#include <array>
#include <cmath>

#include "support/format.h"

namespace ingot::codegen::cuda {
namespace {

using enum MainLoop;

constexpr auto kShapes = std::to_array<Tiling>({
    {Scalar, 128, 64, 4, 2},
    {Scalar, 64, 64, 2, 2},
    {Scalar, 64, 64, 4, 1},
    {Scalar, 32, 32, 2, 1, 2},
    {TensorCore, 128, 256, 2, 4},
    {TensorCore, 256, 128, 4, 2},
    {TensorCore, 128, 128, 2, 2},
    {TensorCore, 256, 64, 4, 1},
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
constexpr int64_t kDriverBytes = 1024;  ///< Of shared memory, for each block.

int64_t steps_of(const Tiling& tiling, const ProductSizes& sizes) {
  return ceil_div(sizes.depth * size_of(sizes.type), tiling.step_bytes);
}

int64_t tiles_of(const Tiling& tiling, const ProductSizes& sizes) {
  return sizes.batch * ceil_div(sizes.rows, tiling.rows) *
         ceil_div(sizes.columns * sizes.parts, tiling.columns);
}

int64_t steps_ahead(const Tiling& tiling) { return tiling.stages - 1 - tiling.overlap; }

/// In clocks. The constants were fitted to timings on an H100.
double cost(const Tiling& tiling, const ProductSizes& sizes, const Target& target) {
  const auto real = [](int64_t x) { return static_cast<double>(x); };
  const double area = real(tiling.rows * tiling.columns);
  const double flops = 2 * area * real(tiling.step_bytes / size_of(sizes.type));
  double rate = target.flops_per_clock * 2 / real(size_of(sizes.type));
  if (sizes.type == DType::Float16 && target.sums_in_fp16()) rate *= 2;
  if (tiling.loop == Scalar) rate = 200;
  if (tiling.loop == TensorCore && target.has_warpgroups()) rate *= 0.62;
  const double read_bytes =
      tiling.uses_warpgroups()
          ? real((tiling.rows + tiling.columns * tiling.rows / 64) * tiling.step_bytes)
          : real((tiling.rows * tiling.warps_n + tiling.columns * tiling.warps_m) *
                 tiling.step_bytes);
  const double busy = std::max({flops / rate, real(tiling.stage_bytes()) / 48,
                                (read_bytes + real(tiling.stage_bytes())) / 128}) +
                      20;
  const double latency = std::max(700 / real(steps_ahead(tiling)), busy + 120);

  const int64_t blocks = tiles_of(tiling, sizes) * tiling.splits;
  const int64_t per_sm = ceil_div(blocks, target.processors);
  const double waves = real(ceil_div(per_sm, residents(tiling, target)));
  const double steps = real(ceil_div(steps_of(tiling, sizes), tiling.splits));
  const double finish = area / 6;
  const double join = tiling.splits == 1 ? 0 : 2200 + area * real(tiling.splits) / 12;
  if (tiling.loop == Pipeline) {
    const double step = std::max(busy - 20, 700 / real(tiling.stages - 1));
    const double job = tiling.teams == 2 ? std::max(steps * step, (steps * step + finish) / 2)
                                         : steps * step + finish;
    return real(per_sm - 1) * job + steps * step + finish * real(tiling.teams) + 1200 + join;
  }
  return std::max(waves * (steps * latency + 1200 + finish),
                  real(per_sm) * (steps * busy + finish)) +
         join;
}

bool can_run(const Tiling& shape, const ProductSizes& sizes, const Target& target) {
  if ((shape.loop != Scalar) != uses_tensor_cores(sizes.type, target)) return false;
  // wgmma would truncate float32 rather than round it.
  const bool has_wgmma = target.has_warpgroups() && is_16_bit_float(sizes.type);
  if (shape.loop == Warpgroup && !has_wgmma) return false;
  if (shape.loop == Pipeline && !sizes.lies_in_boxes) return false;
  if (shape.teams > 1 && tiles_of(shape, sizes) <= target.processors) return false;
  // Operands that pass through registers leave no room for the largest tiles.
  const bool is_tight = !target.has_ampere_features() || sizes.type == DType::Float32;
  if (is_tight && shape.sums_per_thread() > 64) return false;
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
      target.has_ampere_features() ? std::clamp(steps + spare, fewest, kMostStages) : 2;
  tiling.stages = std::min(
      (bytes - (tiling.loop == Pipeline ? kBarrierBytes : 0)) / tiling.stage_bytes(), useful);
  return tiling.stages >= fewest ? std::optional(tiling) : std::nullopt;
}

/// For one to four blocks on an SM.
void add_stagings(const Tiling& tiling, const ProductSizes& sizes, const Target& target,
                  std::vector<Tiling>& result) {
  for (const int64_t sharers : {1, 2, 3, 4}) {
    const auto staged = with_stages(
        tiling, (target.shared_bytes + kDriverBytes) / sharers - kDriverBytes, sizes, target);
    if (staged && (result.empty() || result.back() != *staged)) result.push_back(*staged);
  }
}

std::vector<Tiling> variations(Tiling tiling, const ProductSizes& sizes, const Target& target) {
  std::vector<Tiling> result;
  for (const int64_t step_bytes : {128, 64}) {
    tiling.step_bytes = step_bytes;
    if (step_bytes / 32 < tiling.warps_k || (tiling.loop == Pipeline && step_bytes != kBoxRowBytes))
      continue;
    // Half steps are for short or odd rows, and for cards with little shared memory.
    if (step_bytes == 64 && target.has_warpgroups() && sizes.depth * size_of(sizes.type) % 128 == 0)
      continue;
    for (const int64_t splits : kSplits) {
      tiling.splits = splits;
      const bool has_room = tiles_of(tiling, sizes) * splits <= 2 * target.processors;
      const bool has_work = sizes.is_depth_known && steps_of(tiling, sizes) >= 2 * splits;
      if (splits > 1 && (!has_room || !has_work || tiling.teams > 1)) break;
      add_stagings(tiling, sizes, target, result);
      Tiling overlapped = tiling;
      overlapped.overlap = 1;
      if (tiling.loop == Warpgroup) add_stagings(overlapped, sizes, target, result);
    }
  }
  return result;
}

}  // namespace

int64_t residents(const Tiling& tiling, const Target& target) {
  const int64_t sums = tiling.sums_per_thread();
  int64_t registers =
      tiling.loop == Warpgroup ? sums + 64 : std::min<int64_t>(sums * 3 / 2 + 64, 256);
  if (tiling.loop == Pipeline) registers = 168;
  return std::max<int64_t>(
      std::min((target.shared_bytes + kDriverBytes) / (tiling.shared_bytes() + kDriverBytes),
               65536 / (registers * tiling.threads())),
      1);
}

std::string shape_of(const Tiling& tiling) {
  constexpr std::array kNames{"fma", "mma", "wgmma", "wgmma tma"};
  return text("{} {}x{}, warps {}x{}x{}{}", kNames[static_cast<size_t>(tiling.loop)], tiling.rows,
              tiling.columns, tiling.warps_m, tiling.warps_n, tiling.warps_k,
              tiling.teams == 1 ? "" : ", two teams");
}

std::string to_string(const Tiling& tiling) {
  return text("{}, {} stages of {} B{}{}", shape_of(tiling), tiling.stages, tiling.step_bytes,
              tiling.overlap == 0 ? "" : ", overlapped",
              tiling.splits == 1 ? "" : text(", split {}", tiling.splits));
}

std::vector<Tiling> rank_tilings(const ProductSizes& sizes, const Target& target) {
  std::vector<std::pair<double, Tiling>> ranked;
  for (const Tiling& shape : kShapes) {
    if (!can_run(shape, sizes, target)) continue;
    for (const Tiling& tiling : variations(shape, sizes, target)) {
      ranked.emplace_back(cost(tiling, sizes, target), tiling);
    }
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<double, Tiling>::first);
  return transformed(ranked, [](const auto& entry) { return entry.second; });
}

}  // namespace ingot::codegen::cuda
