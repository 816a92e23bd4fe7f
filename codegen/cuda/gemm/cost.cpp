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
  double fetch_latency = 640;
  double fetched_bytes = 64;  ///< This and the next two are for a clock.
  double shared_bytes = 128;
  double finished = 14;
  double join_latency = 3800;
};

constexpr auto kLoopCosts = std::to_array<LoopCosts>({
    {400, 90, 80, 2200},                          // Scalar
    {2670, 85, 3, 850, 970, 77, 160, 6.2, 2400},  // TensorCore
    {3150, 150, 125, 1700},                       // Warpgroup
    {3900, 30, 15, 1900},                         // Pipeline
});

/// These were fitted together with wgmma's, under PDL, and so rank against those.
constexpr LoopCosts kMmaBesideWgmma{2100, 90, 80, 2200};

constexpr double kExpandedPerClock = 31;
constexpr double kWindowBytesPerClock = 115;    ///< For which threads work out the addresses.
constexpr double kHalfSumFlopsPerClock = 6600;  ///< What adding runs to float32 costs.
constexpr double kCachedBytesPerClock = 40;     ///< For each SM, if all ask at once.
constexpr double kJoinedPerClock = 8;
constexpr double kLateStart = 1000;

double real(int64_t x) { return static_cast<double>(x); }

bool is_plain_mma(const Tiling& tiling, const Target& target) {
  return tiling.loop == TensorCore && !target.has(Feature::Wgmma);
}

/// A GeForce card halves its rate for sums of float32, unless it takes scales too.
bool is_at_full_rate(const ProductSizes& sizes, const Target& target) {
  if (!target.has(Feature::FastFp16Sums)) return false;
  return is_code(sizes.type) ? target.has(Feature::BlockScaledMma)
                             : sizes.sums_in_half || !is_float(sizes.type);
}

/// The bytes that come from DRAM a second time, since L2 has lost them. Tiles that run together go
/// along the depth together, and so share what they read, however small L2 is.
double bytes_read_again(int64_t band, const Tiling& tiling, const ProductSizes& sizes,
                        const Target& target) {
  const double room = real(target.cache_bytes) / 2;
  const double down = real(ceil_div(sizes.rows, tiling.rows));
  const double across = real(ceil_div(sizes.columns * sizes.parts, tiling.columns));
  const double height = std::min(real(band), down);
  const double together =
      real(target.processors * residents(tiling, sizes, target) * tiling.teams) /
      real(tiling.splits);
  const double width = std::clamp(together / height, 1.0, across);
  const double of_row = real(tiling.rows * sizes.depth_bytes / sizes.taps);
  const double of_column = real(tiling.columns * sizes.depth_bytes);
  const auto times = [&](double kept, double reads) { return kept <= room ? 0 : reads - 1; };
  return real(sizes.batch) *
         (down * of_row * times(height * of_row + width * of_column, std::ceil(across / width)) +
          across * of_column *
              times(height * of_row + across * of_column,
                    std::ceil(down / std::max(height, together / across))));
}

/// For how long a step has the SM to itself.
double busy_clocks(const Tiling& tiling, const ProductSizes& sizes, const Target& target,
                   const LoopCosts& costs) {
  // The time that a product takes goes with the bytes of its type.
  const double flops = real(tiling.rows * tiling.columns * tiling.step_bytes);
  const int64_t rows_read = tiling.uses_warpgroups()
                                ? tiling.rows + tiling.columns * tiling.rows / 64
                                : tiling.rows * tiling.warps_n + tiling.columns * tiling.warps_m;
  double clocks =
      std::max({flops / costs.most_flops, real(tiling.stage_bytes()) / costs.fetched_bytes,
                real(rows_read * tiling.step_bytes + tiling.stage_bytes()) / costs.shared_bytes});
  if (sizes.expands_b)
    clocks += real(tiling.columns * tiling.step_bytes / size_of(sizes.type)) / kExpandedPerClock;
  if (sizes.sums_in_half) clocks += flops / kHalfSumFlopsPerClock;
  if (is_plain_mma(tiling, target) && !tiling.has_boxes && sizes.taps > 1)
    clocks += real(tiling.rows * tiling.step_bytes) / kWindowBytesPerClock;
  // Slower tensor cores leave time for all of that.
  const double rate = target.flops_per_clock * (is_at_full_rate(sizes, target) ? 2 : 1);
  return costs.step * (tiling.has_boxes ? 0.5 : 1) + std::max(clocks, flops / rate);
}

/// For each step. TMA is slow to fill up rows that end within its boxes.
double ragged_clocks(const Tiling& tiling, const ProductSizes& sizes) {
  constexpr double kForRow = 14;
  if (!tiling.uses_tma() || sizes.depth_bytes % kBoxRowBytes == 0) return 0;
  return kForRow * real(tiling.rows + tiling.columns) / real(steps_of(tiling, sizes));
}

/// Whether stages that it could do without keep the next kernel from starting beside it.
bool is_greedy(const Tiling& tiling, const Target& target) {
  const int64_t half = (target.shared_bytes - kDriverBytes) / 2;
  return target.has(Feature::Pdl) && tiling.shared_bytes() > half &&
         5 * tiling.stage_bytes() <= half;
}

}  // namespace

int64_t residents(const Tiling& tiling, const ProductSizes& sizes, const Target& target) {
  const int64_t sums = tiling.sums_per_thread();
  int64_t registers = tiling.loop == Warpgroup
                          ? sums + 64
                          : std::min<int64_t>(sums * (sizes.sums_in_half ? 18 : 15) / 10 + 72, 256);
  if (tiling.loop == Pipeline) registers = 168;
  return std::max<int64_t>(std::min(target.sm_shared_bytes / (tiling.shared_bytes() + kDriverBytes),
                                    65536 / (registers * tiling.threads())),
                           1);
}

int64_t best_band(const Tiling& tiling, const ProductSizes& sizes, const Target& target) {
  const int64_t usual = tiling.rows > 128 ? 8 : 16;
  return std::ranges::min(
      {usual, usual / 2, usual * 2, usual / 4, usual * 4}, {},
      [&](int64_t band) { return bytes_read_again(band, tiling, sizes, target); });
}

double cost(const Tiling& tiling, const ProductSizes& sizes, const Target& target) {
  const LoopCosts& costs = tiling.loop == TensorCore && target.has(Feature::Wgmma)
                               ? kMmaBesideWgmma
                               : kLoopCosts[static_cast<size_t>(tiling.loop)];
  const double busy =
      std::max(busy_clocks(tiling, sizes, target, costs), ragged_clocks(tiling, sizes));
  const int64_t ahead = tiling.stages - (tiling.uses_warpgroups() ? 1 + tiling.overlap : 0);
  const double step = std::hypot(costs.fetch_latency / real(ahead), busy + costs.stall);
  const double steps = real(ceil_div(steps_of(tiling, sizes), tiling.splits));
  const double area = real(tiling.rows * tiling.columns);
  const double finish = area / costs.finished;

  // An SM works on some jobs at once. It is held up by their latency, or by their sum.
  const int64_t jobs = ceil_div(tiles_of(tiling, sizes) * tiling.splits, target.processors);
  const int64_t at_once = std::min(residents(tiling, sizes, target) * tiling.teams, jobs);
  const double waves = real(ceil_div(jobs, at_once));
  const bool stays = tiling.loop == Pipeline;
  const double latency = waves * (steps * step + finish) + (stays ? 1 : waves) * costs.start;
  const double work =
      real(jobs) * steps * busy + real(stays && at_once > 1 ? 1 : jobs) * finish + costs.start;

  const double join =
      tiling.splits == 1 ? 0 : costs.join_latency + area * real(tiling.splits) / kJoinedPerClock;
  const double traffic = bytes_read_again(best_band(tiling, sizes, target), tiling, sizes, target) /
                         target.bytes_per_clock;
  double clocks = std::max(latency, work);
  if (is_plain_mma(tiling, target)) {
    const double fetched =
        real(tiles_of(tiling, sizes) * tiling.splits * tiling.stage_bytes()) * steps;
    const double from_cache = fetched / (kCachedBytesPerClock * real(target.processors));
    // Of two tilings at one limit, the one that is further from the others wins.
    clocks = std::max(clocks, from_cache);
    clocks += (latency + work + from_cache - clocks) / 32;
  }
  return std::hypot(clocks, traffic) + join + (is_greedy(tiling, target) ? kLateStart : 0);
}

}  // namespace ingot::codegen::cuda::gemm
