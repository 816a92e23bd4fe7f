// Prints a loop nest by its schedule.
#include "codegen/cuda/loops/loops.h"
#include "codegen/cuda/common/passes.h"
#include "codegen/cuda/loops/schedule.h"
#include "codegen/cuda/loops/sliding.h"

namespace ingot::codegen::cuda::loops {
namespace {

constexpr int64_t kSplitSlotBytes = 64;  ///< See SplitTeam.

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
    // A sliding window has too many addresses to work them out from arguments.
    if (schedule_.run == 1 || nest_.inner.empty())
      source_.leave_blanks(nest_.inner.empty() ? Blank::Opens::IfShared : Blank::Opens::IfCrowded);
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
    const auto [width, team, stride, splits, run, turns] = schedule_;
    std::string place =
        team == 1 ? "thread_index()" : fmt::format("thread_index() / {}", team * stride);
    if (team > 1 && stride > 1)
      place = fmt::format("{0} * {1} + thread_index() % {1}", place, stride);
    source_.line("const Index place = Index(block{}) * {} + {};",
                 splits == 1 ? "" : fmt::format(" / {}", splits), items_per_block(), place);
    if (turns > 1) return;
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

  /// All the turns are lanes of one body, so that their loads come before any store.
  [[nodiscard]] Lanes lanes_of_turns() const {
    const int width = schedule_.width * schedule_.turns;
    const Sym lane = Lanes::lane(width);
    const Sym item = Sym::index("place", items_ + items_per_block()) +
                     lane / schedule_.width * schedule_.threads();
    Variables variables =
        split_into_loops(Sym::index("item", items_), nest_.parallel, schedule_.width);
    for (auto& [name, index] : variables)
      index = substitute(index, {{"item", item}, {Lanes::kName, lane % schedule_.width}});
    return {std::move(variables), width, non_negative(items_ - 1 - item)};
  }

  [[nodiscard]] Lanes lanes(bool is_inner) const {
    if (schedule_.turns > 1) return lanes_of_turns();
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

  /// Of a long loop: enough to have many loads in flight. More would only take longer to compile.
  [[nodiscard]] size_t steps_at_once() const {
    const auto loads = std::ranges::count_if(all_of_kind<Address>(kernel_), [&](const Expr& x) {
      return std::ranges::any_of(nest_.inner,
                                 [&](const Loop& loop) { return varies_with(x, loop); });
    });
    return kernel_.is_rare || loads > 4 ? 2 : loads > 2 ? 4 : 8;
  }

  void open_inner_loop() {
    source_.line("#pragma unroll{}", is_short(std::max(kMostUnrolled, kMostKept / schedule_.width))
                                         ? ""
                                         : fmt::format(" {}", steps_at_once()));
    source_.open("for (Index step = 0; step < {}; ++step)",
                 steps_.is_constant() ? to_string(steps_) : source_.size(steps_));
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
    if (!is_short(kMostUnrolled) || schedule_.turns > 1) return;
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

Programs programs(const Kernel& kernel, const Target& target) {
  if (kernel.as<LoopNest>() == nullptr) return {};
  const std::vector<Schedule> sliding = sliding_schedules(kernel);
  if (!sliding.empty()) return {print(kernel, sliding.front(), target)};
  const Schedule usual = choose_schedule(*kernel.as<LoopNest>(), kernel, target, {});
  Programs programs;
  if (const auto few = schedule_for_long_rows(kernel, target); few && few->schedule != usual)
    programs.emplace_back(print(kernel, few->schedule, target)).suits = few->suits;
  return concatenated(std::move(programs), {print(kernel, usual, target)});
}

Candidates candidates(const Kernel& kernel, const Target& target, const ir::SymValues& sizes) {
  if (kernel.as<LoopNest>() == nullptr) return {};
  return transformed(list_schedules(kernel, target, sizes), [&](const Schedule& schedule) {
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
