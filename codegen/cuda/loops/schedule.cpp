#include "codegen/cuda/loops/schedule.h"

#include <bit>

#include "codegen/cuda/loops/sliding.h"
#include "codegen/spec/lanes.h"
#include "ir/bounds.h"

namespace ingot::codegen::cuda::loops {
namespace {

constexpr int kWarp = 32;
constexpr int kMostThreads = 1024;

const Loops& vector_loops(const LoopNest& nest) {
  return nest.inner_is_contiguous ? nest.inner : nest.parallel;
}

int choose_width(const LoopNest& nest, const Kernel& kernel) {
  if (vector_loops(nest).empty()) return 1;
  int64_t width = 2;
  for (const Parameter& buffer : kernel.buffers) {
    width = std::max(width, std::min<int64_t>(kVectorBytes / size_of(buffer.type), 8));
  }
  if (kernel.is_rare && !nest.inner.empty() && !kernel.keeps_rows_apart) width = 2;
  while (vector_loops(nest).back().extent.divisor() % width != 0) width /= 2;
  return static_cast<int>(width);
}

/// Blocks start too slowly, and too few bytes are on their way, if each thread moves only a few.
int choose_turns(const LoopNest& nest, const Kernel& kernel, const Target& target,
                 const ir::SymValues& sizes, int width) {
  int64_t bytes = 1;
  for (const Store& store : kernel.stores)
    bytes = std::max(bytes, width * size_of(kernel.buffers[store.address.buffer].type));
  const bool is_large = estimate(item_count(nest, width), kTypicalSize, sizes) >=
                        2 * target.processors * kMostThreads;
  return is_large && bytes <= 4 && width <= 2 && !kernel.is_rare &&
                 all_of_kind<Reduction>(kernel).empty()
             ? 4
             : 1;
}

/// Teams grow until the device is full, or each member has little to do.
Schedule schedule_with_teams(const LoopNest& nest, const Kernel& kernel, const Target& target,
                             const ir::SymValues& sizes, int width) {
  const int64_t items =
      kernel.keeps_rows_apart ? 1 : estimate(item_count(nest, width), kTypicalSize, sizes);
  const int64_t count = estimate(inner_count(nest, width), kTypicalSize, sizes);
  const int64_t full = target.processors * kMostThreads;
  const bool keeps = !all_of_kind<Kept>(kernel).empty();
  Schedule schedule{width};
  if (nest.inner_is_contiguous) {
    schedule.team = static_cast<int>(std::min<uint64_t>(std::bit_ceil<uint64_t>(count), kWarp));
    // Among many short rows, a member's place and its share of the sums cost more than its step.
    while (schedule.team > 4 && count <= 2 * schedule.team && items * schedule.team >= 4 * full)
      schedule.team /= 2;
  } else if (count > kMostUnrolled && items < full) {
    schedule.stride = items >= 8 * target.processors ? 8 : 2;
  } else {
    return schedule;
  }
  while (schedule.team * schedule.stride < kMostThreads) {
    const int64_t steps = ceil_div(count, schedule.team);
    const bool overflows = keeps && steps * width > kMostKept;
    if (steps <= (kernel.keeps_rows_apart ? 1 : 4) || (items * schedule.team >= full && !overflows))
      break;
    schedule.team *= 2;
  }
  return schedule;
}

/// Vectors along the parallel loops shrink, if that is the only way to give each SM a block.
Schedule schedule_in_blocks(const LoopNest& nest, const Kernel& kernel, const Target& target,
                            const ir::SymValues& sizes) {
  for (int width = choose_width(nest, kernel);; width /= 2) {
    const Schedule schedule = schedule_with_teams(nest, kernel, target, sizes, width);
    const int64_t threads = estimate(item_count(nest, width), kTypicalSize, sizes) * schedule.team;
    const int64_t steps = estimate(inner_count(nest, width), kTypicalSize, sizes) / schedule.team;
    if (nest.inner_is_contiguous || width <= 2 || steps <= 8 ||
        threads >= target.processors * schedule.threads()) {
      return schedule;
    }
  }
}

/// Nothing unless the kernel is one pass that only makes totals, and there are SMs to spare.
std::optional<Schedule> schedule_across_blocks(const LoopNest& nest, const Kernel& kernel,
                                               const Target& target, const ir::SymValues& sizes) {
  constexpr int kThreads = 256;
  const auto is_inner = [&](const Store& store) { return runs_within(store, nest.inner); };
  if (reduction_passes(kernel.stores).size() != 1 || std::ranges::any_of(kernel.stores, is_inner) ||
      !all_of_kind<Kept>(kernel).empty()) {
    return std::nullopt;
  }
  Schedule schedule{choose_width(nest, kernel)};
  const int64_t items = estimate(item_count(nest, schedule.width), kTypicalSize, sizes);
  const int64_t count = estimate(inner_count(nest, schedule.width), kTypicalSize, sizes);
  if (!nest.inner_is_contiguous)
    schedule.stride = static_cast<int>(std::min<uint64_t>(std::bit_ceil<uint64_t>(items), 4));
  schedule.team = kThreads / schedule.stride;
  const int64_t tiles = std::max<int64_t>(ceil_div(items, schedule.stride), 1);
  schedule.splits = static_cast<int>(std::min<int64_t>(
      {4 * target.processors / tiles, count / (2 * schedule.team), schedule.team}));
  return schedule.splits > 1 ? std::optional(schedule) : std::nullopt;
}

}  // namespace

std::string to_string(const Schedule& schedule) {
  return fmt::format("vectors of {}{}{}{}{}", schedule.width,
                     schedule.turns == 1 ? "" : fmt::format(", {} to a thread", schedule.turns),
                     schedule.run == 1 ? "" : fmt::format(", runs of {}", schedule.run),
                     schedule.team == 1 ? "" : fmt::format(", teams of {}", schedule.team),
                     schedule.splits == 1 ? "" : fmt::format(", split {}", schedule.splits));
}

Sym item_count(const LoopNest& nest, int width) {
  return vector_count(nest.parallel, nest.inner_is_contiguous ? 1 : width);
}

Sym inner_count(const LoopNest& nest, int width) {
  return vector_count(nest.inner, nest.inner_is_contiguous ? width : 1);
}

Schedule choose_schedule(const LoopNest& nest, const Kernel& kernel, const Target& target,
                         const ir::SymValues& sizes) {
  // A block takes about as long over this many elements as blocks take to meet.
  constexpr int64_t kWorthSplitting = 32 << 10;
  Schedule alone = schedule_in_blocks(nest, kernel, target, sizes);
  if (nest.inner.empty()) alone.turns = choose_turns(nest, kernel, target, sizes, alone.width);
  const auto size = [&](const Sym& x) { return estimate(x, kTypicalSize, sizes); };
  const int64_t blocks = ceil_div(size(item_count(nest, alone.width)), alone.items_per_block());
  const int64_t elements = size(trip_count(nest.parallel) * trip_count(nest.inner));
  if (blocks >= target.processors || elements < blocks * kWorthSplitting) return alone;
  return schedule_across_blocks(nest, kernel, target, sizes).value_or(alone);
}

std::vector<Schedule> sliding_schedules(const Kernel& kernel) {
  constexpr int64_t kMostRegisters = 160;
  const std::optional<Slide> slide = find_slide(kernel);
  if (!slide) return {};
  const int64_t windows = slide->windows.range().low;
  const int widest = choose_width(*kernel.as<LoopNest>(), kernel);
  int64_t bytes = 2;
  for (const Parameter& buffer : kernel.buffers) bytes = std::max(bytes, size_of(buffer.type));
  std::vector<Schedule> schedules;
  for (const int64_t most : {8, 4}) {
    if (windows <= most / 2) continue;
    const int64_t run = ceil_div(windows, ceil_div(windows, most));
    const int64_t elements = slide->elements_for(run);
    if (10 * elements > 7 * run * slide->taps) continue;
    for (int width = std::min(widest, 2); width <= std::min(widest, 4); width *= 2) {
      if (width * ((elements + slide->taps) * bytes / 4 + run) <= kMostRegisters)
        schedules.push_back({.width = width, .run = static_cast<int>(run)});
    }
  }
  return schedules;
}

std::vector<Schedule> list_schedules(const Kernel& kernel, const Target& target,
                                     const ir::SymValues& sizes) {
  const LoopNest& nest = *kernel.as<LoopNest>();
  if (nest.inner.empty()) return {};
  const Schedule best = schedule_in_blocks(nest, kernel, target, sizes);
  std::vector<Schedule> schedules{best};
  if (const std::optional<Schedule> split = schedule_across_blocks(nest, kernel, target, sizes)) {
    const bool is_better = choose_schedule(nest, kernel, target, sizes).splits > 1;
    schedules.insert(is_better ? schedules.begin() : schedules.end(), *split);
  }
  for (const int team : {best.team * 2, best.team / 2, best.team * 4}) {
    if (best.team > 1 && team * best.stride <= kMostThreads)
      schedules.push_back({best.width, team, best.stride});
  }
  for (int width = choose_width(nest, kernel); width > 1 && !nest.inner_is_contiguous; width /= 2) {
    if (width != best.width)
      schedules.push_back(schedule_with_teams(nest, kernel, target, sizes, width));
  }
  return concatenated(sliding_schedules(kernel), schedules);
}

std::optional<LongRows> schedule_for_long_rows(const Kernel& kernel, const Target& target) {
  constexpr int64_t kShortest = 4 << 10;
  constexpr int64_t kUsual = 32 << 10;
  constexpr int64_t kLargestBatch = 8;
  const LoopNest& nest = *kernel.as<LoopNest>();
  const Sym length = trip_count(nest.inner);
  const Sym rows = trip_count(nest.parallel);
  const ir::NameSet of_length = ir::sizes_in(Syms{length});
  const ir::NameSet of_rows = ir::sizes_in(Syms{rows});
  if (kernel.is_rare || kernel.keeps_rows_apart || of_length.empty() || of_rows.size() > 1 ||
      length.range().high < kShortest)
    return std::nullopt;

  ir::SymValues sizes;
  for (const std::string& name : of_rows) {
    if (of_length.contains(name)) return std::nullopt;
    sizes[name] = 1;
  }
  int64_t size = kTypicalSize;
  while (size < kUsual * kUsual && estimate(length, size, sizes) < kUsual) size *= 2;
  for (const std::string& name : of_length) sizes[name] = size;
  return LongRows{choose_schedule(nest, kernel, target, sizes),
                  non_negative(length - kShortest) *
                      non_negative(kLargestBatch * estimate(rows, kTypicalSize, sizes) - rows)};
}

}  // namespace ingot::codegen::cuda::loops
