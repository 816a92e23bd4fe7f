// Attention, and the operators that feed it. Heads are [batch, heads, length, size].
#include <cmath>

#include "aot/operators.h"

namespace ingot::aot {
namespace {

/// An input of 3 dimensions holds its heads side by side, and the attribute counts them.
Value read_heads(Call& call, size_t index, const std::string& attribute) {
  const Value x = call.input(index);
  check(x->rank() == call.input(0)->rank() && (x->rank() == 3 || x->rank() == 4),
        "its heads need 3 or 4 dimensions");
  call.ignore(attribute);
  if (x->rank() == 4) return x;
  const auto count = call.attribute<int64_t>(attribute);
  check(count > 0, "the number of heads must be positive");
  return move_axis(with_axes_as(x, 2, 1, {count, x->dim(2) / count}), 2, 1);
}

Value in_form_of_input(Call& call, Value heads) {
  if (call.input(0)->rank() == 4) return heads;
  return with_axes_as(move_axis(heads, 1, 2), 2, 2, {heads->dim(1) * heads->dim(3)});
}

Value after_past(Value past, Value x) {
  check(!past || past->rank() == 4, "the past needs 4 dimensions");
  return past ? concat({past, x}, 2) : x;
}

Value share_heads(Value x, const Sym& heads) {
  return with_axes_as(repeat_each(x, 1, heads / x->dim(1)), 1, 1, {heads});
}

/// Which keys each query may not see, by their places alone. Null if it sees all.
Value hidden_by_place(Call& call, const Sym& queries, const Sym& keys) {
  Graph& graph = call.graph();
  Value query = iota(graph, {queries, keys}, 0);
  const Value key = iota(graph, {queries, keys}, 1);
  Value hidden;
  const auto hide = [&](Value more) {
    hidden = hidden ? elementwise(Opcode::Or, {hidden, more}) : more;
  };
  if (const Value past = call.optional_input(4)) query = query + size_value(graph, past->dim(2));
  if (call.optional_input(6)) {
    check(!call.optional_input(4), "it takes a past or nonpad_kv_seqlen, not both");
    const Value valid = placed_at(call.input(6), 0, 4);
    query = query + valid - size_value(graph, queries);
    hide(at_most(valid, key));
  }
  if (call.flag("is_causal")) hide(less(query, key));
  const int64_t left = call.integer("left_window_size", -1);
  const int64_t right = call.integer("right_window_size", -1);
  check(std::min(left, right) >= -1, "a window's size must be -1 or more");
  if (left >= 0) hide(less(size_value(graph, left), query - key));
  if (right >= 0) hide(less(size_value(graph, right), key - query));
  return hidden;
}

/// Null if there is none.
Value read_bias(Call& call, Value q, const Sym& keys) {
  const Value lowest = scalar_like(q, -INFINITY);
  Value bias = call.optional_input(3);
  if (bias && bias->type == DType::Bool) bias = where(bias, scalar_like(q, 0), lowest);
  if (bias && !is_float(bias->type)) bias = cast(bias, q->type);
  // From opset 24 on, a short mask hides the keys beyond it. Before, one of 1 is for all keys.
  if (bias && bias->rank() > 0 && call.opset() >= 24) {
    Syms missing(bias->rank());
    missing.back() = keys - bias->dim(-1);
    call.graph().require(non_negative(missing.back()), "the mask covers {} of {} keys",
                         {bias->dim(-1), keys});
    bias = pad(bias, Syms(bias->rank()), missing, cast(lowest, bias->type));
  }
  const Value hidden = hidden_by_place(call, q->dim(2), keys);
  return hidden ? where(hidden, lowest, bias ? cast(bias, q->type) : scalar_like(q, 0)) : bias;
}

/// The scores as they are, capped, with the bias, and as weights.
Values stages_of_scores(Value q, Value k, Value bias, double scale, double cap) {
  const Value raw = matmul(widened(q), transposed(widened(k))) * scale;
  const Value capped = cap > 0 ? unary(Opcode::Tanh, raw * (1 / cap)) * cap : raw;
  if (!bias) return {raw, capped, capped, normalize(Norm::Softmax, capped, {3})};
  bias = broadcast_to(cast(bias, raw->type), raw->shape);
  const Value sees_none = equal(reduce(Opcode::Max, bias, {3}), scalar_like(bias, -INFINITY));
  const Value weights = normalize(Norm::Softmax, capped + bias, {3});
  return {raw, capped, capped + bias, where(sees_none, scalar_like(bias, 0), weights)};
}

Values attend(Call& call) {
  check(!call.optional_input(4) == !call.optional_input(5), "it takes both pasts, or neither");
  const Value q = read_heads(call, 0, "q_num_heads");
  const Value keys = after_past(call.optional_input(4), read_heads(call, 1, "kv_num_heads"));
  const Value values = after_past(call.optional_input(5), read_heads(call, 2, "kv_num_heads"));
  const Value k = share_heads(keys, q->dim(1));
  const Value v = cast(share_heads(values, q->dim(1)), q->type);
  const Value bias = read_bias(call, q, k->dim(2));
  // A scale that only a run decides goes into the queries.
  const bool is_scale_known = call.has("scale") || q->dim(3).is_constant();
  const double scale = is_scale_known ? call.real("scale", 1 / std::sqrt(q->dim(3).constant())) : 1;
  const Value scaled =
      is_scale_known
          ? q
          : cast(widened(q) / unary(Opcode::Sqrt, size_like(widened(q), q->dim(3))), q->type);
  const double cap = call.real("softcap", 0);
  const int64_t shown = call.integer("qk_matmul_output_mode", 0);
  check(shown >= 0 && shown < 4, "qk_matmul_output_mode must be from 0 to 3");
  call.ignore("softmax_precision");  // It is float32 or better in any case.

  const Values stages = stages_of_scores(scaled, k, bias, scale, cap);
  const Value y = attention(scaled, k, v, bias, {scale, true, std::max(cap, 0.0)});
  return {in_form_of_input(call, y), keys, values, cast(stages[shown], q->type)};
}

Value rotate(Call& call) {
  const Value x = read_heads(call, 0, "num_heads");
  const int64_t given = call.integer("rotary_embedding_dim", 0);
  const Sym turned = given == 0 ? x->dim(3) : given;
  const Sym pairs = turned / 2;
  call.graph().require(equal(turned % 2, 0) * non_negative(min(turned, x->dim(3) - turned)),
                       "{} of a head's {} features cannot turn in pairs", {turned, x->dim(3)});
  const auto read_table = [&](size_t index) {
    const Value ids = call.optional_input(3);
    const Value table = call.input(index);
    check(table->rank() == (ids ? 2 : 3) && (!ids || ids->rank() == 2),
          "its tables need 3 dimensions, or 2 with position_ids of 2");
    call.graph().require(equal(table->dim(-1), pairs), "a table has {} angles for {} pairs",
                         {table->dim(-1), pairs});
    return widened(unsqueeze(ids ? take(table, 0, ids) : table, 1));
  };
  const Value cosine = read_table(1);
  const Value sine = read_table(2);
  const bool interleaved = call.flag("interleaved");
  const Value a = widened(slice(x, 3, 0, pairs, interleaved ? 2 : 1));
  const Value b = widened(slice(x, 3, interleaved ? 1 : pairs, pairs, interleaved ? 2 : 1));
  const Value real = cast(a * cosine - b * sine, x->type);
  const Value imaginary = cast(a * sine + b * cosine, x->type);
  const Value y =
      interleaved
          ? with_axes_as(concat({unsqueeze(real, 4), unsqueeze(imaginary, 4)}, 4), 3, 2, {turned})
          : concat({real, imaginary}, 3);
  return in_form_of_input(call, concat({y, slice(x, 3, turned, x->dim(3) - turned)}, 3));
}

Value write_to_cache(Call& call) {
  const Value cache = call.input(0);
  const Value update = call.input(1);
  const int64_t axis = checked_axis(call.integer("axis", -2), cache->rank());
  check(axis > 0 && update->rank() == cache->rank(),
        "the update needs the cache's rank, and the axis cannot be the batch's");
  Values positions = transformed(count_up(0, cache->rank()),
                                 [&](int64_t i) { return iota(call.graph(), update->shape, i); });
  Value& place = positions[axis];
  if (call.optional_input(2)) place = place + placed_at(call.input(2), 0, cache->rank());
  if (call.choice("mode", {"linear", "circular"}) == "circular") {
    place = elementwise(Opcode::Rem, {place, size_like(place, cache->dim(axis))});
  }
  return scatter(cache, update, positions);
}

}  // namespace

Operators attention_operators() {
  return {{"Attention", attend}, {"RotaryEmbedding", rotate}, {"TensorScatter", write_to_cache}};
}

}  // namespace ingot::aot
