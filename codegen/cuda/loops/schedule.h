// The ways to divide a loop nest among threads. An item is one vector of the parallel loops, or one
// step of them if the vectors run along the inner loops. A team of threads shares each item's inner
// loops.
#pragma once

#include "codegen/program.h"

namespace ingot::codegen::cuda::loops {

constexpr int64_t kMostKept = 64;      ///< Registers, for values that several passes read.
constexpr int64_t kMostUnrolled = 32;  ///< Steps.

struct Schedule {
  int width = 1;
  int team = 1;
  int stride = 1;  ///< Between the members of a team, which is how many items lie side by side.
  int splits = 1;  ///< The blocks that each have such a team for one item.
  int run = 1;     ///< The sliding windows in an item.
  int turns = 1;   ///< The items of a map that one thread does, a block's width apart.

  [[nodiscard]] int threads() const { return std::max(team * stride, 128); }
  [[nodiscard]] int items_per_block() const { return threads() * turns / team; }
  bool operator==(const Schedule&) const = default;
};

std::string to_string(const Schedule& schedule);
Sym item_count(const LoopNest& nest, int width);
Sym inner_count(const LoopNest& nest, int width);

template <class T>
Exprs all_of_kind(const Kernel& kernel) {
  Exprs exprs = post_order(roots_of(kernel.stores));
  std::erase_if(exprs, [](const Expr& expr) { return expr->as<T>() == nullptr; });
  return exprs;
}

Schedule choose_schedule(const LoopNest& nest, const Kernel& kernel, const Target& target,
                         const ir::SymValues& sizes);
/// Those that save enough loads and fit in registers, the best first. Long runs of narrow vectors
/// take the fewest registers for what they save, and leave the most threads.
std::vector<Schedule> sliding_schedules(const Kernel& kernel);
/// For the tuner, the most promising first. None for a map.
std::vector<Schedule> list_schedules(const Kernel& kernel, const Target& target,
                                     const ir::SymValues& sizes);

struct LongRows {
  Schedule schedule;
  Sym suits;
};

/// If the rows' length is unknown and their number is at most a batch's, as in a pool over a whole
/// image or a recording: what to do when they are few and long.
std::optional<LongRows> schedule_for_long_rows(const Kernel& kernel, const Target& target);

}  // namespace ingot::codegen::cuda::loops
