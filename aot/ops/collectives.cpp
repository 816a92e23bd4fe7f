// Ingot's own operators, for an engine that several ranks run together. See docs/gpus.md.
#include "aot/operators.h"
#include "ir/flow.h"

namespace ingot::aot {
namespace {

using flow::Collective;

int64_t ranks_in(Call& call) {
  const auto ranks = call.attribute<int64_t>("ranks");
  check(ranks > 0 && ranks <= flow::kMostRanks, "'ranks' is a number from 1 to {}, not {}",
        flow::kMostRanks, ranks);
  const int64_t so_far = ranks_of(call.graph());
  check(so_far == 1 || ranks == so_far,
        "it is for {} ranks, and earlier layers for {}: use one number", ranks, so_far);
  return ranks;
}

Sym size_of_part(Value x, int64_t axis, int64_t ranks) {
  x->graph->require(equal(x->dim(axis) % ranks, 0),
                    "a dimension of {} does not divide among {} ranks: pad it",
                    {x->dim(axis), ranks});
  return x->dim(axis) / ranks;
}

Value collective(const Collective& op, Value x) {
  if (op.ranks == 1) return x;
  Shape shape = x->shape;
  if (op.divides()) shape[0] = size_of_part(x, 0, op.ranks);
  if (op.joins()) shape[0] = shape[0] * op.ranks;
  return x->graph->add({op, x->type, shape, {x}});
}

template <Collective::Kind Kind>
Value exchange_among_ranks(Call& call) {
  Collective op{Kind, ranks_in(call)};
  if (op.reduces()) {
    const Names names{"sum", "product", "max", "min", "mean"};
    op.reduction = static_cast<Collective::Reduction>(
        std::ranges::find(names, call.choice("reduction", names)) - names.begin());
  }
  if (op.has_root()) op.root = call.integer("root", 0);
  check(op.root >= 0 && op.root < op.ranks, "the root is a rank from 0 to {}, not {}", op.ranks - 1,
        op.root);
  const Value x = call.input(0);
  if (!op.joins() && !op.divides())
    return reshape(collective(op, x->rank() == 0 ? unsqueeze(x, 0) : x), x->shape);
  const int64_t axis = checked_axis(call.integer("axis", 0), x->rank());
  return move_axis(collective(op, move_axis(x, axis, 0)), 0, axis);
}

Value all_to_all(Call& call) {
  const int64_t ranks = ranks_in(call);
  const Value x = call.input(0);
  const int64_t divided = checked_axis(call.integer("split_axis", 0), x->rank());
  const int64_t joined = checked_axis(call.integer("concat_axis", 0), x->rank());
  const Value parts = with_axes_as(x, divided, 1, {ranks, size_of_part(x, divided, ranks)});
  const Value theirs =
      collective({Collective::Kind::AllToAll, ranks}, move_axis(parts, divided, 0));
  return with_axes_as(move_axis(theirs, 0, joined), joined, 2, {theirs->dim(joined + 1) * ranks});
}

Value own_part(Value x, int64_t axis, int64_t ranks) {
  if (ranks == 1) return x;
  Shape shape = x->shape;
  shape[axis] = size_of_part(x, axis, ranks);
  return x->graph->add({flow::Shard{axis, ranks}, x->type, shape, {x}});
}

Value take_shard(Call& call) {
  const Value x = call.input(0);
  return own_part(x, checked_axis(call.integer("axis", 0), x->rank()), ranks_in(call));
}

Value own_rank(Call& call) {
  const int64_t ranks = ranks_in(call);
  return reshape(own_part(iota(call.graph(), {ranks}, 0), 0, ranks), {});
}

}  // namespace

Operators collective_operators() {
  using enum Collective::Kind;
  constexpr std::string_view kNote = "Ingot's own, for engines that several ranks run";
  return {{"ingot.AllGather", exchange_among_ranks<AllGather>, kNote},
          {"ingot.AllReduce", exchange_among_ranks<AllReduce>, kNote},
          {"ingot.AllToAll", all_to_all, kNote},
          {"ingot.Broadcast", exchange_among_ranks<Broadcast>, kNote},
          {"ingot.Gather", exchange_among_ranks<Gather>, kNote},
          {"ingot.Rank", own_rank, kNote},
          {"ingot.Reduce", exchange_among_ranks<Reduce>, kNote},
          {"ingot.ReduceScatter", exchange_among_ranks<ReduceScatter>, kNote},
          {"ingot.Scatter", exchange_among_ranks<Scatter>, kNote},
          {"ingot.Shard", take_shard, kNote}};
}

}  // namespace ingot::aot
