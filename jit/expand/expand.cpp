#include "jit/expand/expand.h"

#include <cmath>

#include "ir/flow.h"
#include "ir/passes/rewrite.h"
#include "ir/passes/views.h"
#include "ir/vocabulary/conversions.h"
#include "ir/vocabulary/interpolation.h"
#include "jit/expand/expansions.h"

namespace ingot::jit {
namespace {

/// A resized image's places each change along their own axis alone, so it takes 4 + 4 cubic taps in
/// place of 4 · 4. Null for other places, or another filter.
Value interpolate_axis_by_axis(const Sample& op, const Values& inputs) {
  Value y = inputs[0];
  if (op.filter != Sample::Filter::Cubic || op.border == Sample::Border::Zeros ||
      inputs[1]->rank() != y->rank())
    return {};
  for (int64_t axis = y->rank() - 1; axis >= 0; --axis) {
    const Sym length = inputs[axis + 1]->dim(axis);
    const Value places =
        inputs[axis + 1]->is<Broadcast>() ? inputs[axis + 1]->inputs[0] : inputs[axis + 1];
    if (!is_float(places->type)) {
      const bool counts = places->is<Iota>() && places->as<Iota>()->axis == axis;
      if (length != y->dim(axis) || (!counts && (length != 1 || uniform_value(places) != 0)))
        return {};
      continue;
    }
    if (places->dim(axis) != length || product(places->shape) != length) return {};
    Value total;
    for (const Tap& tap : taps_of(op, reshape(places, {length}), y->dim(axis))) {
      const Value term =
          take(y, axis, tap.position) * placed_at(cast(tap.weight, y->type), axis, y->rank());
      total = total ? total + term : term;
    }
    y = total;
  }
  return y;
}

Value interpolate(const Sample& op, const Values& inputs) {
  if (const Value y = interpolate_axis_by_axis(op, inputs)) return y;
  const Value x = inputs[0];
  Values whole;
  std::vector<Taps> between;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    const Value position = inputs[axis + 1];
    if (is_float(position->type)) {
      between.push_back(taps_of(op, position, x->dim(axis)));
    } else {
      whole.push_back(position);
    }
  }
  Value total;
  for (const Value term : weighted_elements(x, whole, between)) total = total ? total + term : term;
  return total;
}

/// Which keys each query may not see. Null if it sees all.
Value hidden_keys(const Attention& op, const AttentionInputs& in) {
  Graph& graph = *in.q->graph;
  const Shape scores{in.q->dim(-2), in.k->dim(-2)};
  const Value key = iota(graph, scores, 1);
  const auto compact = [&](Value x) {
    const bool is_one_number = x->is<Literal>() && x->as<Literal>()->elements.size() == 1;
    return is_one_number ? graph.add({x->op, x->type, {}, {}}) : x;
  };
  const Value query = iota(graph, scores, 0) + compact(in.first_place);
  const Value valid = compact(in.valid_keys);
  Value hidden;
  const auto hide = [&](Value more) { hidden = hidden ? any_of(hidden, more) : more; };
  if (valid != size_value(graph, scores[1])) hide(at_most(valid, key));
  if (op.keys_after >= 0) hide(less(query + size_value(graph, op.keys_after), key));
  if (op.keys_before >= 0) hide(less(key + size_value(graph, op.keys_before), query));
  return hidden;
}

/// With its mask in its bias, and with keys and values for each head of the queries.
Value without_structure(Attention op, Value old, const Values& inputs) {
  AttentionInputs in = AttentionInputs::of(inputs);
  for (Value* x : {&in.k, &in.v}) {
    if (old->rank() == 2 || equal((*x)->dim(-3), old->dim(-3)) != 0) continue;
    *x = repeat_each(*x, old->rank() - 3, old->dim(-3) / (*x)->dim(-3));
  }
  if (const Value hidden = in.first_place ? hidden_keys(op, in) : Value()) {
    const Value bias = in.bias ? in.bias : scalar_like(in.v, 0);
    in.bias = broadcast_to(where(hidden, scalar_like(bias, -INFINITY), bias),
                           concatenated(part(old->shape, 0, old->rank() - 1), {in.k->dim(-2)}));
  }
  op.keys_before = op.keys_after = Attention::kUnbounded;
  in.first_place = in.valid_keys = {};
  return in.q->graph->add({op, old->type, old->shape, in.list()});
}

Value in_small_steps(Value old, const Values& in, const codegen::Target& target) {
  const Value y =
      std::visit(Match{[&](const Sort& op) { return expand(op, in[0], old->dim(-1)); },
                       [&](const Scan& op) { return expand(op, in[0]); },
                       [&](const Compact& op) { return expand(op, in[0], old->dim(-1)); },
                       [&](const Nms& op) { return expand(op, in, old->dim(-1)); },
                       [&](const Fft& op) { return expand(op, in, target); },
                       [&](const Recurrence& op) { return expand(op, in); },
                       [&](const PagedAttention& op) { return expand(op, in, target); },
                       [&](const Sample& op) { return interpolate(op, in); },
                       [&](const Dequantize& op) { return cast(spell_out(op, in), old->type); },
                       [&](const DecodeBlocks& op) { return spell_out(op, in[0]); },
                       [](const auto& op) -> Value { bug("{} has no expansion", name_of(op)); }},
                 old->op);
  return y->graph->add({Reshape{}, y->type, old->shape, {y}});
}

/// The results of a Recurrence are slices of it, and its expansion has them apart. Null if the
/// slice is none of those.
Value result_of_recurrence(Value old, Value whole) {
  const Slice& op = *old->as<Slice>();
  Syms starts(old->rank());
  for (const Value result : whole->is<Concat>() ? whole->inputs : Values()) {
    if (op.starts == starts && op.steps == Ints(old->rank(), 1) && result->shape == old->shape)
      return result;
    starts[0] = starts[0] + result->dim(0);
  }
  return {};
}

/// Whether `x` goes into a reduction, whose kernel can compute it so that it is never stored.
bool is_pooled(Value x, const Rewriter& rewriter) {
  const Values& users = rewriter.users(x);
  if (users.size() != 1 || !users[0]) return false;
  return users[0]->is<Reduce>() || (users[0]->is<Elementwise>() && is_pooled(users[0], rewriter));
}

/// A part of a weight is copied at load, so that the rest takes no room on the device.
Value shard_of(Value x, const flow::Shard& op, int64_t rank) {
  const Sym size = x->dim(op.axis) / op.ranks;
  const Value own = slice(x, op.axis, size * rank, size);
  return base_of(own)->is<Weight>() ? unary(Opcode::Copy, own) : own;
}

/// It reads a copy of an input, which is dense, and stays where it is from one inference to the
/// next.
Value collective_on(Value x, Value old, int64_t rank) {
  const auto& op = *old->as<flow::Collective>();
  if (x->is<Input>()) x = unary(Opcode::Copy, x);
  const Value y = x->graph->add({op, old->type, old->shape, {x}});
  return op.ends_at_root() && rank != op.root ? filled(*x->graph, y->type, y->shape, 0.0) : y;
}

/// A GPU writes over all of a loop's slots at once, so none may be what another is to get.
Value repeat_without_crossing(Value old, Values inputs) {
  for (int64_t i = 1; i < std::ssize(inputs); ++i) {
    const auto* slot = inputs[i]->as<flow::Carried>();
    if (slot != nullptr && slot->slot != i - 1 && loop_of(inputs[i]) == inputs[0])
      inputs[i] = unary(Opcode::Copy, inputs[i]);
  }
  return inputs[0]->graph->add({old->op, old->type, old->shape, inputs});
}

/// Null for a node that stays as it is.
Value expand_node(Value old, Rewriter& rewriter, const codegen::Target& target, int64_t rank) {
  const auto inputs = [&] { return transformed(old->inputs, std::cref(rewriter)); };
  if (const auto* op = old->as<flow::Shard>()) return shard_of(inputs()[0], *op, rank);
  if (old->is<flow::Collective>()) return collective_on(inputs()[0], old, rank);
  if (old->is<flow::Repeat>() && target.is_gpu()) return repeat_without_crossing(old, inputs());
  if (const auto* op = old->as<Attention>()) return without_structure(*op, old, inputs());
  if (old->is<Slice>() && old->inputs[0]->is<Recurrence>())
    return result_of_recurrence(old, inputs()[0]);
  if (!old->is_composite()) return {};
  if (contains(old->shape, Sym(0))) return filled(rewriter.graph(), old->type, old->shape, 0.0);
  const bool stays = has_kernel(*old, target) && !(old->is<Sample>() && is_pooled(old, rewriter));
  return stays ? Value() : in_small_steps(old, inputs(), target);
}

}  // namespace

Expanded expand(const Graph& graph, const codegen::Target& target, int64_t rank) {
  NodeMap<bool> is_early(graph);
  for (const Value node : early_flow(graph)) is_early[node] = true;
  Expanded result;
  result.graph = rewrite(graph, [&](Value old, Rewriter& rewriter) {
    rewriter.graph().set_size_prefix("x");
    Value made = is_early[old] ? filled(rewriter.graph(), DType::Bool, {}, 1.0)
                               : expand_node(old, rewriter, target, rank);
    if (!made) made = rewriter.copy(old);
    result.sources.resize(rewriter.graph().size(), old->id);
    return made;
  });
  return result;
}

}  // namespace ingot::jit
