#include "codegen/cuda/attention/blocking.h"

#include <array>
#include <cmath>

#include "codegen/cuda/common/functors.h"
#include "support/error.h"

namespace ingot::codegen::cuda::attention {
namespace {

constexpr auto kBlockings = std::to_array<Blocking>({
    {.warps = 12, .by_warpgroups = true, .is_pipelined = true, .stages = 3, .overlaps = true},
    {.warps = 8, .by_warpgroups = true, .is_pipelined = true, .stages = 3, .overlaps = true},
    {.warps = 12, .by_warpgroups = true, .is_pipelined = true, .stages = 3},
    {.warps = 8, .by_warpgroups = true, .is_pipelined = true, .stages = 3},
    {.warps = 4, .by_warpgroups = true, .is_pipelined = true},
    {.warps = 12, .by_warpgroups = true},
    {.warps = 8, .by_warpgroups = true},
    {.warps = 4, .by_warpgroups = true},
    {4, 2},
    {8},
    {4},
    {2},
    {1},
    {.warps = 2, .windows = 2},
    {.warps = 1, .windows = 4},
    {.warps = 8, .is_in_slabs = true},
    {.warps = 4, .is_in_slabs = true},
    {.warps = 4, .tiles_m = 2, .is_in_slabs = true, .is_scalar = true},
    {.warps = 4, .is_in_slabs = true, .is_scalar = true},
    {.warps = 1, .is_in_slabs = true, .is_scalar = true},
});

bool stays_on_chip(const Attention& attention, const Target& target) {
  return keeps_head_on_chip(attention.d.extent, attention.type, target) &&
         keeps_head_on_chip(attention.e.extent, attention.type, target);
}

bool fits(const Attention& attention, const Blocking& blocking, const Target& target) {
  if (blocking.is_scalar == uses_tensor_cores(attention.type, target)) return false;
  if (blocking.is_in_slabs == stays_on_chip(attention, target) ||
      (blocking.is_in_slabs && blocking.keys > 64))
    return false;
  if (blocking.by_warpgroups &&
      (!target.has(Feature::Wgmma) || !is_16_bit_float(attention.type) || blocking.keys < 64)) {
    return false;
  }
  // The windows of a block take their steps together.
  if (blocking.windows > 1 && !blocking.joins_windows &&
      (attention.key_spans || blocking.splits > 1 ||
       attention.m.extent.range().high > blocking.rows()))
    return false;
  const bool is_smallest = blocking.tiles_m == 1 && blocking.keys == 32;
  const bool is_tight =
      !target.has(Feature::CpAsync) || attention.type == DType::Float32 || blocking.warps > 8;
  const bool is_roomy =
      !blocking.is_scalar && blocking.tiles_m > 1 && !sums_in_half(attention, target);
  const int64_t room = blocking.is_in_slabs && !blocking.is_scalar
                           ? 160
                           : (is_tight   ? 100
                              : is_roomy ? 160
                                         : 132) +
                                 (blocking.overlaps ? blocking.keys / 4 : 0);
  return (is_smallest || registers(attention, blocking) <= room) &&
         shared_bytes(attention, blocking) <= target.shared_bytes;
}

/// For so few queries that their tiles would leave the GPU idle, and a join through L2 would take
/// longer than the steps.
std::vector<Blocking> splits_within_blocks(const Attention& attention, const Target& target) {
  constexpr int64_t kFewKeys = 96;
  const Sym& keys = attention.n.extent;
  std::vector<Blocking> all;
  for (const auto& [warps, step] : {std::pair(2, 64), {2, 32}, {1, 32}}) {
    const Sym tiles = attention.batch.extent * ceil_div(attention.m.extent, Sym(16 * warps));
    if (!keys.is_constant() || keys.constant() <= kFewKeys ||
        tiles.range().high > target.processors)
      continue;
    for (int64_t splits = 2; splits <= 4 && (splits - 1) * step < keys.constant(); ++splits) {
      all.push_back({.warps = warps,
                     .keys = step,
                     .splits = splits,
                     .windows = splits,
                     .joins_windows = true});
    }
  }
  return all;
}

double real(int64_t x) { return static_cast<double>(x); }

bool is_on_mma(const Blocking& blocking, const Target& target) {
  return !blocking.is_scalar && (blocking.is_in_slabs || !target.has(Feature::Wgmma));
}

/// How many an SM holds at once.
int64_t resident_blocks(const Attention& attention, const Blocking& blocking,
                        const Target& target) {
  if (blocking.is_pipelined && blocking.warps > 4) return 1;  // It takes all the registers.
  const int64_t held = registers(attention, blocking);
  const int64_t for_runs = sums_in_half(attention, target) ? 22 * blocking.tiles_m : 0;
  const int64_t of_warps = is_on_mma(blocking, target)
                               ? std::min<int64_t>(held + for_runs + 68, 256) * blocking.warps
                               : (held + 56) * (blocking.warps + 1);
  return std::max<int64_t>(
      std::min(2048 / of_warps, target.sm_shared_bytes /
                                    (shared_bytes(attention, blocking) + 1024) * blocking.windows),
      1);
}

/// What the busiest SM has to do.
struct Load {
  double blocks;
  int64_t residents;
  double depth;
  double width;

  [[nodiscard]] double waves() const { return std::ceil(blocks / real(residents)); }
};

// The constants of these are fits to timings on an H100. Each gives the clocks of one step.

/// A block's warps meet at each step, so only another block can multiply during its softmax.
double step_on_mma(const Attention& attention, const Blocking& blocking, const Target& target,
                   const Load& load) {
  const bool in_half = sums_in_half(attention, target);
  const double keys = real(blocking.keys);
  const double features = load.depth + load.width;
  const double rate = std::min(target.flops_per_clock * (in_half ? 4.0 / 3 : 1), 2540.0);
  const double products =
      real(blocking.tiles_m * size_of(attention.type)) * 16 * keys * features / (rate / 4);
  const double refetched = blocking.is_in_slabs ? load.depth : 0;  // Of each query.
  const double rest =
      real(blocking.tiles_m) * (keys * (attention.bias && !attention.key_spans ? 6.2 : 3) + 110 +
                                load.width * (in_half ? 0.62 : 0.33)) +
      keys * features * (0.01 + 0.2 / real(blocking.warps)) + 16 * 0.2 * refetched;
  const double on_quarter = real(blocking.warps) / 4;
  const double work = load.blocks * on_quarter * (products + 0.7 * rest);
  const double latency = load.waves() * (std::max(on_quarter, 1.0) * (products + rest) + 190);
  return std::sqrt(std::hypot(work * work, latency * latency));
}

/// For plain arithmetic, and for all the forms on a card with wgmma.
double step_otherwise(const Attention& attention, const Blocking& blocking, const Load& load) {
  const double keys = real(blocking.keys);
  const double features = load.depth + load.width;
  // One warp's step, on its quarter of an SM: products, the softmax, reading and copying.
  const double products = 16 * keys * features * 2 /
                          ((blocking.is_scalar       ? 128.0
                            : blocking.by_warpgroups ? 5000.0
                                                     : 2600.0) /
                           4);
  const double warp =
      real(blocking.tiles_m) * (products + keys * 3 + 60) +
      keys * features * (blocking.is_pipelined ? 0 : 1.0 / 96 + 1.0 / 8 / real(blocking.warps));
  // TMA is slow to fill up rows that end within its boxes.
  const bool is_ragged =
      blocking.is_pipelined &&
      attention.d.extent.constant() * size_of(attention.key_type) % kBoxRowBytes != 0;
  const double fetch =
      keys * std::max(features * real(size_of(attention.type)) / 32, is_ragged ? 17.0 : 0);
  // Fewer than three warps on a quarter leave some of the softmax bare. Overlapping it with the
  // products costs a little for each key.
  const double bare = blocking.by_warpgroups && load.residents * blocking.warps < 12 ? keys * 3 : 0;
  const double hidden = !blocking.overlaps ? 0 : products / 4 - keys * (bare > 0 ? 0.4 : 1.2);
  return std::max({load.blocks * real(blocking.warps) / 4 * (warp - hidden) + load.waves() * bare,
                   load.blocks * fetch, 1.5 * warp + 300});
}

/// All of such a block's clocks. It has an SM to itself, which fetches all the keys and values.
double split_within_block(const Attention& attention, const Blocking& blocking,
                          const Target& target, const Load& load, double steps) {
  const double features = load.depth + load.width;
  const double bytes = steps * real(blocking.keys * size_of(attention.type)) * features;
  const int64_t warps = blocking.warps * blocking.splits;
  const double in_warp = bytes * (0.006 + 64 / std::min(target.flops_per_clock, 2540.0));
  return 2400 + bytes * real(blocking.splits) / 32 + in_warp * real(ceil_div(warps, 4)) +
         0.8 * real(warps) * features;
}

}  // namespace

std::string shape_of(const Blocking& blocking) {
  const char* instruction = blocking.by_warpgroups ? "wgmma" : "mma";
  return fmt::format("{}{} {} queries in {} warps{}", blocking.is_scalar ? "fma" : instruction,
                     blocking.is_pipelined ? " tma" : "", blocking.rows(), blocking.warps,
                     blocking.overlaps                             ? ", overlapped"
                     : blocking.is_in_slabs && !blocking.is_scalar ? ", in slabs"
                     : blocking.joins_windows                      ? ", split within blocks"
                     : blocking.windows > 1 ? fmt::format(", {} windows", blocking.windows)
                                            : "");
}

std::string to_string(const Blocking& blocking) {
  return fmt::format(
      fmt::runtime(blocking.splits == 1 ? "{}, {} keys a step" : "{}, {} keys a step, split {}"),
      shape_of(blocking), blocking.keys, blocking.splits);
}

int64_t value_tiles(const Attention& attention, const Blocking& blocking) {
  return round_up(attention.e.extent.constant(), blocking.by_warpgroups ? 16 : 8) / 8;
}

int64_t bytes_of_split(const Attention& attention, const Blocking& blocking) {
  return 32 * blocking.warps * (value_tiles(attention, blocking) + 1) * kVectorBytes;
}

int64_t shared_bytes(const Attention& attention, const Blocking& blocking) {
  const int64_t key = attention.d.extent.constant() * size_of(attention.key_type);
  const int64_t value = attention.e.extent.constant() * size_of(attention.type);
  if (blocking.is_in_slabs) {
    return 2 * std::max(bytes_of_rows(blocking.rows() + blocking.keys, kSlabBytes, false),
                        blocking.is_scalar ? blocking.keys * value
                                           : bytes_of_rows(blocking.keys, value, false));
  }
  const auto bytes = [&](int64_t rows, int64_t row_bytes) {
    return blocking.is_pipelined ? rows * round_up(row_bytes, kBoxRowBytes)
                                 : bytes_of_rows(rows, row_bytes, blocking.by_warpgroups);
  };
  const int64_t of_window =
      bytes(blocking.rows(), key) +
      blocking.stages * (bytes(blocking.keys, key) + bytes(blocking.keys, value));
  return blocking.windows *
             std::max(of_window, blocking.joins_windows ? bytes_of_split(attention, blocking) : 0) +
         (blocking.is_pipelined ? kBarrierBytes : 0);
}

bool has_key_groups(const Attention& attention) {
  return attention.bias && attention.n.extent.divisor() % kRunGroup == 0;
}

std::vector<Matrices> boxes_of(Attention attention) {
  if (size_of(attention.key_type) == 1) take_in_pairs(attention.d, {&attention.q, &attention.k});
  const auto as_keys = has_key_groups(attention) ? as_groups : as_matrices;
  const auto q = as_matrices(attention.q, {attention.batch}, attention.m, attention.d);
  const auto k = as_keys(attention.k, {attention.batch}, attention.n, attention.d);
  const auto v = as_keys(attention.v, {attention.batch}, attention.n, attention.e);
  return q && k && v ? std::vector{*q, *k, *v} : std::vector<Matrices>();
}

bool sums_in_half(const Attention& attention, const Target& target) {
  return attention.type == DType::Float16 && target.sums_in_fp16() &&
         stays_on_chip(attention, target);
}

int64_t registers(const Attention& attention, const Blocking& blocking) {
  int64_t bias_bytes = attention.bias ? size_of(attention.bias->type) : 0;
  if (attention.bias && attention.bias->as<Address>() == nullptr)
    bias_bytes = std::max<int64_t>(bias_bytes, 3);
  const int64_t score_bytes = 4 + bias_bytes + (blocking.overlaps ? 2 : 0);
  return blocking.tiles_m * (attention.e.extent.constant() + blocking.keys * score_bytes / 4) / 2;
}

bool has_bias(const Attention& attention) { return attention.bias || !(attention.scale > 0); }

double cost(const Attention& attention, const Blocking& blocking, const Target& target,
            const ir::SymValues& sizes) {
  const auto size = [&](const Loop& loop) { return estimate(loop.extent, kTypicalSize, sizes); };
  const int64_t blocks =
      size(attention.batch) * ceil_div(size(attention.m), blocking.rows()) * blocking.splits;
  const int64_t per_sm = std::max<int64_t>(ceil_div(blocks, target.processors), 1);
  const Load load{real(per_sm), std::min(resident_blocks(attention, blocking, target), per_sm),
                  real(size(attention.d)), real(size(attention.e))};
  const double steps = real(ceil_div(ceil_div(size(attention.n), blocking.keys), blocking.splits));
  if (blocking.joins_windows) return split_within_block(attention, blocking, target, load, steps);
  const bool on_mma = is_on_mma(blocking, target);
  // A block starts and ends with trips to memory, which others on its SM can fill.
  const double start =
      (1 + (load.waves() - 1) / real(load.residents)) * (on_mma              ? 2000
                                                         : blocking.overlaps ? 3500
                                                                             : 3000);
  const double join = 2200 + real(blocking.splits * blocking.warps) * (load.depth + load.width) *
                                 (on_mma ? 0.9 : 0.5);
  // A GPU starts about one block in a clock.
  return std::max(steps * (on_mma ? step_on_mma(attention, blocking, target, load)
                                  : step_otherwise(attention, blocking, load)) +
                      start,
                  1.5 * real(blocks / blocking.windows)) +
         (blocking.splits == 1 ? 0 : join);
}

std::vector<Blocking> rank_blockings(const Attention& attention, const Kernel& kernel,
                                     const Target& target, const ir::SymValues& sizes) {
  const int64_t keys = estimate(attention.n.extent, kTypicalSize, sizes);
  const bool is_bounded = (attention.batch.extent * attention.m.extent).is_constant();
  const int64_t rows = estimate(attention.batch.extent * attention.m.extent, kTypicalSize, sizes);
  const bool suits_tma =
      can_use_tma(attention.type, kernel, target) && !boxes_of(attention).empty();
  std::vector<Blocking> blockings;
  for (Blocking blocking : kBlockings) {
    if (blocking.is_pipelined && !suits_tma) continue;
    const int64_t warps = blocking.warps;
    for (const int64_t step : {64, 128, 32}) {
      if (step > 64 && warps < 4)
        continue;  // The addresses of its copies would fill the registers.
      for (int64_t splits = 1; splits <= 16; splits *= 2) {
        const bool has_room = rows * splits <= 2 * target.processors * 16 * warps;
        if (splits > 1 &&
            (blocking.tiles_m > 1 || warps > 8 || !is_bounded || !has_room || splits * step > keys))
          break;
        blocking.keys = step;
        blocking.splits = splits;
        if (fits(attention, blocking, target)) blockings.push_back(blocking);
      }
    }
  }
  for (const Blocking& blocking : splits_within_blocks(attention, target)) {
    if (fits(attention, blocking, target)) blockings.push_back(blocking);
  }
  if (blockings.empty()) bug("attention is too wide for {}", target);
  std::ranges::stable_sort(blockings, {},
                           [&](const Blocking& b) { return cost(attention, b, target, sizes); });
  return blockings;
}

}  // namespace ingot::codegen::cuda::attention
