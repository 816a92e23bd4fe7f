// Loop nests on a GPU. An item is one vector of the parallel loops, or one step of them if the
// vectors run along the inner loops. A team of threads shares each item's inner loops.
#include <bit>

#include "codegen/cuda/common/passes.h"
#include "codegen/cuda/loops/loops.h"
#include "codegen/cuda/loops/sliding.h"
#include "ir/bounds.h"

namespace ingot::codegen::cuda::loops {
namespace {

constexpr int kWarp = 32;
constexpr int kMostThreads = 1024;
constexpr int64_t kMostKept = 64;        ///< Registers, for values that several passes read.
constexpr int64_t kMostUnrolled = 32;    ///< Steps.
constexpr int64_t kSplitSlotBytes = 64;  ///< See SplitTeam.

struct Schedule {
  int width = 1;
  int team = 1;
  int stride = 1;  ///< Between the members of a team, which is how many items lie side by side.
  int splits = 1;  ///< The blocks that each have such a team for one item.
  int run = 1;     ///< The sliding windows in an item.

  [[nodiscard]] int threads() const { return std::max(team * stride, 128); }
  [[nodiscard]] int items_per_block() const { return threads() / team; }
};

std::string to_string(const Schedule& schedule) {
  return fmt::format("vectors of {}{}{}{}", schedule.width,
                     schedule.run == 1 ? "" : fmt::format(", runs of {}", schedule.run),
                     schedule.team == 1 ? "" : fmt::format(", teams of {}", schedule.team),
                     schedule.splits == 1 ? "" : fmt::format(", split {}", schedule.splits));
}

const Loops& vector_loops(const LoopNest& nest) {
  return nest.inner_is_contiguous ? nest.inner : nest.parallel;
}

Sym item_count(const LoopNest& nest, int width) {
  return vector_count(nest.parallel, nest.inner_is_contiguous ? 1 : width);
}

Sym inner_count(const LoopNest& nest, int width) {
  return vector_count(nest.inner, nest.inner_is_contiguous ? width : 1);
}

template <class T>
Exprs all_of_kind(const Kernel& kernel) {
  Exprs exprs = post_order(roots_of(kernel.stores));
  std::erase_if(exprs, [](const Expr& expr) { return expr->as<T>() == nullptr; });
  return exprs;
}

int choose_width(const LoopNest& nest, const Kernel& kernel) {
  if (vector_loops(nest).empty()) return 1;
  int64_t width = 2;
  for (const Parameter& buffer : kernel.buffers) {
    width = std::max(width, std::min<int64_t>(kVectorBytes / size_of(buffer.type), 8));
  }
  while (vector_loops(nest).back().extent.divisor() % width != 0) width /= 2;
  return static_cast<int>(width);
}

/// Teams grow until the device is full, or each member has little to do.
Schedule choose_schedule(const LoopNest& nest, const Kernel& kernel, const Target& target,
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
    const Schedule schedule = choose_schedule(nest, kernel, target, sizes, width);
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

Schedule choose_schedule(const LoopNest& nest, const Kernel& kernel, const Target& target,
                         const ir::SymValues& sizes) {
  // A block takes about as long over this many elements as blocks take to meet.
  constexpr int64_t kWorthSplitting = 32 << 10;
  const Schedule alone = schedule_in_blocks(nest, kernel, target, sizes);
  const auto size = [&](const Sym& x) { return estimate(x, kTypicalSize, sizes); };
  const int64_t blocks = ceil_div(size(item_count(nest, alone.width)), alone.items_per_block());
  const int64_t elements = size(trip_count(nest.parallel) * trip_count(nest.inner));
  if (blocks >= target.processors || elements < blocks * kWorthSplitting) return alone;
  return schedule_across_blocks(nest, kernel, target, sizes).value_or(alone);
}

/// Those that save enough loads and fit in registers, the best first. Long runs of narrow vectors
/// take the fewest registers for what they save, and leave the most threads.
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

class Printer {
 public:
  Printer(const LoopNest& nest, const Kernel& kernel, Schedule schedule)
      : nest_(nest),
        kernel_(kernel),
        schedule_(schedule),
        source_(kernel),
        items_(item_count(nest, schedule.width)),
        count_(inner_count(nest, schedule.width)),
        steps_(ceil_div(count_, Sym(members()))),
        passes_(source_,
                {.threads = schedule.threads(),
                 .team = schedule.team,
                 .stride = schedule.stride,
                 .steps = steps_,
                 .width = schedule.width,
                 .rows = item_width(),
                 .guard = has_tail() ? "is_inside" : ""},
                [this] { open_inner_loop(); }) {}

  Program print(const Target& target) {
    print_place();
    if (target.has(Feature::Pdl)) print_prefetches();
    source_.line("wait_for_inputs();");
    for (const Exprs& reductions : reduction_passes(kernel_.stores))
      passes_.print(lanes(true), newly_kept(reductions), reductions);
    const int splits = schedule_.splits;
    if (splits > 1) passes_.join_splits(all_of_kind<Reduction>(kernel_), splits);
    print_stores();
    const Sym tiles = ceil_div(items_, Sym(items_per_block()));
    const Sym split_tiles = splits > 1 ? tiles : 0;
    const int64_t slots = splits * schedule_.stride * std::ssize(all_of_kind<Reduction>(kernel_));
    return source_.finish({.source = {},
                           .entry = {},
                           .tactic = to_string(schedule_),
                           .blocks = tiles * splits,
                           .threads = schedule_.threads(),
                           .shared_bytes = passes_.shared_end(),
                           .workspace_bytes = split_tiles * (slots * kSplitSlotBytes),
                           .counters = split_tiles},
                          {splits > 1 ? "split_team.cuh" : "team.cuh"});
  }

 private:
  [[nodiscard]] int items_per_block() const { return schedule_.items_per_block(); }
  [[nodiscard]] int members() const { return schedule_.team * schedule_.splits; }
  [[nodiscard]] int item_width() const { return nest_.inner_is_contiguous ? 1 : schedule_.width; }
  [[nodiscard]] bool has_tail() const { return count_.divisor() % members() != 0; }
  [[nodiscard]] bool is_short(int64_t most) const {
    return steps_.is_constant() && steps_.constant() <= most;
  }

  void print_place() {
    const auto [width, team, stride, splits, run] = schedule_;
    std::string place =
        team == 1 ? "thread_index()" : fmt::format("thread_index() / {}", team * stride);
    if (team > 1 && stride > 1)
      place = fmt::format("{0} * {1} + thread_index() % {1}", place, stride);
    source_.line("const Index place = Index(block{}) * {} + {};",
                 splits == 1 ? "" : fmt::format(" / {}", splits), items_per_block(), place);
    if (items_.divisor() % items_per_block() == 0) {
      source_.line("const Index item = place;");
    } else {
      // Spare threads repeat the last item, because their teams have barriers to attend.
      source_.line("const Index item = least(place, {});", source_.size(items_ - 1));
      source_.line("const bool is_wanted = item == place;");
      is_wanted_ = Sym::index("is_wanted", 2);
    }
    if (team > 1) source_.line("const int member = thread_index() / {} % {};", stride, team);
  }

  [[nodiscard]] Lanes lanes(bool is_inner) const {
    const int width = is_inner ? schedule_.width : item_width();
    Variables variables =
        split_into_loops(Sym::index("item", items_), nest_.parallel, item_width());
    if (is_inner) {
      variables.merge(
          split_into_loops(Sym::index("inner", count_), nest_.inner, width / item_width()));
    }
    const Sym guard = is_inner && has_tail() ? Sym::index("is_inside", 2) : 1;
    return {std::move(variables), width, guard};
  }

  void open_inner_loop() {
    source_.line("{}", is_short(std::max(kMostUnrolled, kMostKept / schedule_.width))
                           ? "#pragma unroll"
                           : "#pragma unroll 8");
    source_.open("for (Index step = 0; step < {}; ++step)", source_.size(steps_));
    source_.line("const Index inner = step{}{};",
                 schedule_.team == 1 ? "" : fmt::format(" * {} + member", members()),
                 schedule_.splits == 1
                     ? ""
                     : fmt::format(" + block % {} * {}", schedule_.splits, schedule_.team));
    if (has_tail()) source_.line("const bool is_inside = inner < {};", source_.size(count_));
  }

  /// Weights can be on their way while the kernel before this one ends. Each is asked for by one
  /// item or by one block: L2 takes requests for the same line one at a time.
  void print_prefetches() {
    if (!is_short(kMostUnrolled)) return;
    Body body = passes_.body(lanes(true));
    bool any = false;
    for (const Expr& load : all_of_kind<Address>(kernel_)) {
      Address address = *load->as<Address>();
      if (!kernel_.buffers[address.buffer].is_constant || !load->operands.empty()) continue;
      const auto used = std::ranges::count_if(
          nest_.parallel, [&](const Loop& loop) { return depends_on(address.offset, loop.name); });
      if (used > 0 && (used < std::ssize(nest_.parallel) || !nest_.inner_is_contiguous)) continue;
      if (used == 0)
        address.guard =
            address.guard * non_negative(items_per_block() - 1 - Sym::index("item", items_));
      body.prefetch(address);
      any = true;
    }
    if (!any) return;
    open_inner_loop();
    body.print();
    source_.close();
  }

  /// The kept values that this pass is the first to compute, if there are registers for them. Where
  /// a row has become one element, its stores lie outside the loop, and so compute it again.
  [[nodiscard]] Exprs newly_kept(const Exprs& reductions) const {
    if (!is_short(kMostKept / schedule_.width) || trip_count(nest_.inner) == 1) return {};
    Exprs kept = post_order(reductions);
    std::erase_if(kept,
                  [&](const Expr& x) { return x->as<Kept>() == nullptr || passes_.holds(x); });
    return kept;
  }

  void print_stores() {
    Stores inner;
    Stores outer;
    for (const Store& store : kernel_.stores) {
      (runs_within(store, nest_.inner) ? inner : outer).push_back(store);
    }
    if (!inner.empty()) {
      open_inner_loop();
      print_stores(inner, passes_.body(lanes(true)));
      source_.close();
    }
    if (outer.empty()) return;
    if (schedule_.team > 1) source_.line("if (member != 0) return;");
    print_stores(outer, passes_.body(lanes(false)));
  }

  void print_stores(const Stores& stores, Body body) const {
    for (const Store& store : stores) body.store(store, is_wanted_);
    body.print();
  }

  const LoopNest& nest_;
  const Kernel& kernel_;
  Schedule schedule_;
  Source source_;
  Sym items_;
  Sym count_;
  Sym steps_;
  Sym is_wanted_ = 1;
  Passes passes_;
};

Program print(const Kernel& kernel, const Schedule& schedule, const Target& target) {
  const Kernel own =
      schedule.run == 1 ? kernel : jammed(kernel, find_slide(kernel).value(), schedule.run);
  return Printer(*own.as<LoopNest>(), own, schedule).print(target);
}

/// If the rows' length is unknown and their number is at most a batch's, as in a pool over a whole
/// image or a recording: a program for when they are few and long.
std::optional<Program> print_for_long_rows(const Kernel& kernel, const Target& target) {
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
  Program program = print(kernel, choose_schedule(nest, kernel, target, sizes), target);
  program.suits = non_negative(length - kShortest) *
                  non_negative(kLargestBatch * estimate(rows, kTypicalSize, sizes) - rows);
  return program;
}

Programs programs(const Kernel& kernel, const Target& target) {
  if (kernel.as<LoopNest>() == nullptr) return {};
  const std::vector<Schedule> sliding = sliding_schedules(kernel);
  if (!sliding.empty()) return {print(kernel, sliding.front(), target)};
  const Program usual =
      print(kernel, choose_schedule(*kernel.as<LoopNest>(), kernel, target, {}), target);
  const std::optional<Program> for_long = print_for_long_rows(kernel, target);
  return for_long && for_long->tactic != usual.tactic ? Programs{*for_long, usual}
                                                      : Programs{usual};
}

Candidates candidates(const Kernel& kernel, const Target& target, const ir::SymValues& sizes) {
  if (kernel.as<LoopNest>() == nullptr) return {};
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
      schedules.push_back(choose_schedule(nest, kernel, target, sizes, width));
  }
  schedules = concatenated(sliding_schedules(kernel), schedules);
  return transformed(schedules, [&](const Schedule& schedule) {
    return Candidate{to_string(schedule), to_string(schedule),
                     [&, schedule] { return print(kernel, schedule, target); }};
  });
}

double clocks(const Kernel& kernel, const Target& target) {
  const auto* nest = kernel.as<LoopNest>();
  if (nest == nullptr) return 0;
  const double passes = static_cast<double>(reduction_passes(kernel.stores).size());
  const double per_clock = sliding_schedules(kernel).empty() ? 170 : 500;
  return 1900 + 500 * passes +
         clocks_for(cost_of_stores(kernel, nest->parallel, nest->inner), per_clock, target);
}

}  // namespace

Family family() { return {programs, candidates, nullptr, clocks}; }

}  // namespace ingot::codegen::cuda::loops
