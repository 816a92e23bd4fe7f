#include "codegen/cuda/common/passes.h"

namespace ingot::codegen::cuda {
namespace {

constexpr int kWarp = 32;

std::string_view lane_among(int lanes) { return lanes > 1 ? "lane" : "0"; }

}  // namespace

Passes::Passes(Source& source, Layout layout, std::function<void()> open_loop,
               int64_t shared_offset)
    : source_(source),
      layout_(std::move(layout)),
      open_loop_(std::move(open_loop)),
      shared_end_(shared_offset) {}

Body Passes::body(Lanes lanes) const {
  Body body(source_, std::move(lanes));
  for (const Held& held : held_) body.bind(held.expr, held.name, held.varies);
  return body;
}

bool Passes::holds(const Expr& expr) const {
  return std::ranges::any_of(held_, [&](const Held& x) { return x.expr->digest == expr->digest; });
}

void Passes::print(Lanes lanes, const Exprs& kept, const Exprs& reductions) {
  if (kept.empty() && reductions.empty()) return;
  Body step = body(std::move(lanes));
  for (const Expr& expr : kept)
    held_.push_back(keep(expr, fmt::format("kept{}", held_.size()), step));
  std::vector<std::string> totals;
  for (const Expr& reduction : reductions) {
    totals.push_back(fmt::format("total{}", held_.size()));
    held_.push_back(accumulate(reduction, totals.back(), step));
  }
  open_loop_();
  step.print();
  source_.close();
  for (size_t i = 0; i < reductions.size(); ++i) combine_in_team(reductions[i], totals[i]);
}

void Passes::join_splits(const Exprs& reductions, int splits) {
  source_.line("const SplitTeam<{}, {}, {}> team({{fault, workspace, counters, block}});", splits,
               layout_.stride, reductions.size());
  for (size_t i = 0; i < reductions.size(); ++i) source_.line("team.put({0}, total{0});", i);
  source_.line("if (!team.arrives_last()) return;");
  for (size_t i = 0; i < reductions.size(); ++i)
    source_.line("total{0} = team.get({0}, {1});", i, nothing_yet(reductions[i]));
  for (size_t i = 0; i < reductions.size(); ++i)
    combine_in_team(reductions[i], fmt::format("total{}", i));
}

std::string Passes::nothing_yet(const Expr& reduction) const {
  const DType type = arithmetic_type(reduction->type);
  return fmt::format("splat<{}>({})", layout_.rows,
                     literal(identity_of(reduction->as<Reduction>()->combiner, type), type));
}

Passes::Held Passes::keep(const Expr& expr, const std::string& array, Body& body) {
  const std::string element = fmt::format("{}[step][{}]", array, lane_among(layout_.width));
  source_.line("{} {}[{}][{}] = {{}};", register_type(expr->type), array, layout_.steps,
               layout_.width);
  body.in_each_lane(fmt::format("{} = {};", element, body.value(expr)));
  return {expr, element, true};
}

Passes::Held Passes::accumulate(const Expr& reduction, const std::string& total, Body& body) {
  const Opcode combiner = reduction->as<Reduction>()->combiner;
  const std::string element = fmt::format("{}.at[{}]", total, lane_among(layout_.rows));
  const std::string condition = layout_.guard.empty() ? "" : fmt::format("if ({}) ", layout_.guard);
  source_.line("auto {} = {};", total, nothing_yet(reduction));
  body.in_each_lane(fmt::format("{0}{1} = op::{2}({1}, {3});", condition, element, combiner,
                                body.value(reduction->operands[0])));
  return {reduction, element, layout_.rows > 1};
}

void Passes::combine_in_team(const Expr& reduction, const std::string& total) {
  if (layout_.team == 1) return;
  source_.line("reduce_in_team<{}, {}>({}, {}, [](auto a, auto b) {{ return op::{}(a, b); }});",
               layout_.team, layout_.stride, total, shared_end_,
               reduction->as<Reduction>()->combiner);
  if (layout_.team * layout_.stride <= kWarp) return;
  const int64_t total_bytes = layout_.rows * size_of(arithmetic_type(reduction->type));
  shared_end_ += round_up(layout_.threads / kWarp * layout_.stride * total_bytes, kVectorBytes);
}

}  // namespace ingot::codegen::cuda
