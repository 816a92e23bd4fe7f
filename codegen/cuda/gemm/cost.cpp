// The constants are a least-squares fit to the tuner's timings on an H100, which INGOT_LOG=info
// prints. A card's own rate, SMs and shared memory come from its Target.
#include "codegen/cuda/gemm/tiling.h"

#include <array>
#include <cmath>

namespace ingot::codegen::cuda::gemm {
namespace {

using enum MainLoop;

struct LoopCosts {
  double most_flops;  ///< Of an SM in a clock, however fast its tensor cores are.
  double step;        ///< What a step costs besides its arithmetic.
  double stall;       ///< The part of a step that another block can fill.
  double start;
};

constexpr auto kLoopCosts = std::to_array<LoopCosts>({
    {400, 90, 80, 2200},     // Scalar
    {2100, 90, 80, 2200},    // TensorCore
    {3150, 150, 125, 1700},  // Warpgroup
    {3900, 30, 15, 1900},    // Pipeline
});

constexpr double kFetchedBytesPerClock = 64;
constexpr double kSharedBytesPerClock = 128;
constexpr double kFetchLatency = 640;
constexpr double kFinishedPerClock = 14;
constexpr double kJoinLatency = 3800;
constexpr double kJoinedPerClock = 8;
constexpr double kLateStart = 1000;

double real(int64_t x) { return static_cast<double>(x); }

/// For how long a step has the SM to itself.
double busy_clocks(const Tiling& tiling, DType type, const Target& target, const LoopCosts& costs) {
  const double speedup = type == DType::Float16 && target.sums_in_fp16() ? 2 : 1;
  const double rate = std::min(target.flops_per_clock * speedup, costs.most_flops);
  // The time that a product takes goes with the bytes of its type.
  const double flops = real(tiling.rows * tiling.columns * tiling.step_bytes);
  const int64_t rows_read = tiling.uses_warpgroups()
                                ? tiling.rows + tiling.columns * tiling.rows / 64
                                : tiling.rows * tiling.warps_n + tiling.columns * tiling.warps_m;
  return costs.step + std::max({flops / rate, real(tiling.stage_bytes()) / kFetchedBytesPerClock,
                                real(rows_read * tiling.step_bytes + tiling.stage_bytes()) /
                                    kSharedBytesPerClock});
}

/// Whether stages that it could do without keep the next kernel from starting beside it.
bool is_greedy(const Tiling& tiling, const Target& target) {
  const int64_t half = (target.shared_bytes - kDriverBytes) / 2;
  return target.has(Feature::Pdl) && tiling.shared_bytes() > half &&
         5 * tiling.stage_bytes() <= half;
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

double cost(const Tiling& tiling, const ProductSizes& sizes, const Target& target) {
  const LoopCosts& costs = kLoopCosts[static_cast<size_t>(tiling.loop)];
  const double busy = busy_clocks(tiling, sizes.type, target, costs);
  const int64_t ahead = tiling.stages - (tiling.uses_warpgroups() ? 1 + tiling.overlap : 0);
  const double step = std::hypot(kFetchLatency / real(ahead), busy + costs.stall);
  const double steps = real(ceil_div(steps_of(tiling, sizes), tiling.splits));
  const double area = real(tiling.rows * tiling.columns);
  const double finish = area / kFinishedPerClock;

  // An SM works on some jobs at once. It is held up by their latency, or by their sum.
  const int64_t jobs = ceil_div(tiles_of(tiling, sizes) * tiling.splits, target.processors);
  const int64_t at_once = std::min(residents(tiling, target) * tiling.teams, jobs);
  const double waves = real(ceil_div(jobs, at_once));
  const bool stays = tiling.loop == Pipeline;
  const double latency = waves * (steps * step + finish) + (stays ? 1 : waves) * costs.start;
  const double work =
      real(jobs) * steps * busy + real(stays && at_once > 1 ? 1 : jobs) * finish + costs.start;

  const double join =
      tiling.splits == 1 ? 0 : kJoinLatency + area * real(tiling.splits) / kJoinedPerClock;
  return std::max(latency, work) + join + (is_greedy(tiling, target) ? kLateStart : 0);
}

}  // namespace ingot::codegen::cuda::gemm
