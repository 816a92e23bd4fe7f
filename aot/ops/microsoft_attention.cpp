// ONNX Runtime's kinds of attention, as the standard one. Heads are [batch, heads, length, size].
#include <cmath>

#include "aot/operators.h"

namespace ingot::aot {
namespace {

int64_t head_count(Call& call, const std::string& attribute) {
  const auto count = call.attribute<int64_t>(attribute);
  check(count > 0, "{} must be positive", attribute);
  return count;
}

Value heads_of(Value x, int64_t count) {
  check(x->rank() == 3, "{} needs a batch, a length and features", x);
  return move_axis(with_axes_as(x, 2, 1, {count, x->dim(2) / count}), 2, 1);
}

Value side_by_side(Value heads) {
  return with_axes_as(move_axis(heads, 1, 2), 2, 2, {heads->dim(1) * heads->dim(3)});
}

/// `bias` may be null.
Value attend(Call& call, Value q, Value k, Value v, Value bias, double cap = 0) {
  Attributes attributes{{"softcap", cap}};
  if (const double scale = call.real("scale", 0); scale != 0) attributes["scale"] = scale;
  if (bias) bias = broadcast_to(bias, broadcast_shapes(bias->shape, {k->dim(2)}));
  return side_by_side(call.lower_as("Attention", {q, k, v, bias}, attributes));
}

/// `positions` has one for each token, or else only the first token's.
Value rotated(Call& call, Value heads, Value positions, size_t first_table, bool interleaves,
              int64_t features = 0) {
  const Value cosines = call.input(first_table);
  check(cosines->rank() == 2 && cosines->dim(1).is_constant(),
        "its tables need 2 dimensions, of which the second is fixed");
  const Shape tokens{heads->dim(0), heads->dim(2)};
  if (positions->rank() < 2)
    positions = cast(reshape(positions, {}), DType::Int64) + iota(call.graph(), tokens, 1);
  const int64_t pairs = features == 0 ? cosines->dim(1).constant() : features / 2;
  check(pairs > 0 && pairs <= cosines->dim(1).constant(), "its tables lack {} angles", pairs);
  const auto table = [&](size_t i) {
    check(call.input(i)->shape == cosines->shape, "its tables differ in shape");
    return slice(call.input(i), 1, 0, pairs);
  };
  return call.lower_as(
      "RotaryEmbedding",
      {heads, table(first_table), table(first_table + 1), broadcast_to(positions, tokens)},
      {{"interleaved", int64_t{interleaves}}, {"rotary_embedding_dim", 2 * pairs}});
}

Value rotate_heads(Call& call) {
  call.only("is_packed_batching", 0);
  if (call.real("scale", 1) != 1) fail(Fault::Unsupported, "it takes no scale: scale its tables");
  const Value x = call.input(0);
  const int64_t features = call.integer("rotary_embedding_dim", 0);
  const int64_t count = call.integer("num_heads", 0);
  const auto turned = [&](Value heads) {
    return rotated(call, heads, call.input(1), 2, call.flag("interleaved"), features);
  };
  if (x->rank() == 4) return turned(x);
  if (count > 0) return side_by_side(turned(heads_of(x, count)));
  // Without a count, the whole of a head turns.
  check(x->rank() == 3 && features == 0 && call.input(2)->rank() == 2, "it needs num_heads");
  const Sym size = call.input(2)->dim(1) * 2;
  return side_by_side(turned(move_axis(with_axes_as(x, 2, 1, {x->dim(2) / size, size}), 2, 1)));
}

/// Which keys are not padding, from flags, from each sequence's length, or from all the ends and
/// then all the starts.
Value keys_in_use(Value mask, const Sym& batch, const Sym& keys) {
  check(mask->rank() >= 1 && mask->rank() <= 3, "the mask needs 1 to 3 dimensions");
  if (mask->rank() > 1) {
    mask = with_axes_as(mask, 1, 0, Shape(4 - mask->rank(), 1));
    return less(scalar_like(mask, 0), mask);
  }
  const Value key = iota(*mask->graph, {keys}, 0);
  const auto column = [](Value x) { return placed_at(cast(x, DType::Int64), 0, 4); };
  if (mask->dim(0) != batch * 2) return less(key, column(with_shape(mask, {batch})));
  return both(less(key, column(slice(mask, 0, 0, batch))),
              at_most(column(slice(mask, 0, batch, batch)), key));
}

/// Of the two kinds that take padding's mask and a bias, in these inputs.
Value attend_with_masks(Call& call, Value q, Value k, Value v, size_t mask, size_t given_bias) {
  const Shape scores{q->dim(2), k->dim(2)};
  const Value filter = scalar_like(widened(q), call.real("mask_filter_value", -10000));
  Value bias = call.has_input(given_bias) ? widened(call.input(given_bias)) : Value();
  const auto add = [&](Value more) { bias = bias ? bias + more : more; };
  if (call.has_input(mask))
    add(where(keys_in_use(call.input(mask), q->dim(0), scores[1]), scalar_like(filter, 0), filter));
  if (call.flag("unidirectional")) {
    const Value lead = iota(call.graph(), scores, 1) - iota(call.graph(), scores, 0);
    add(or_zero(less(size_value(call.graph(), scores[1] - scores[0]), lead),
                scalar_like(filter, -INFINITY)));
  }
  return attend(call, q, k, v, bias);
}

/// `past` may be null.
Value after(Value past, Value heads) {
  check(!past || past->rank() == 4, "the past needs 4 dimensions");
  return past ? concat({past, heads}, 2) : heads;
}

Values project_and_attend(Call& call) {
  call.only("do_rotary", 0);
  call.only("past_present_share_buffer", 0);
  call.ignore("rotary_embedding_dim");
  Value all = multiply_like_numpy(call.input(0), call.input(1));
  check(all->rank() == 3, "its input needs 3 dimensions");
  if (const Value bias = call.optional_input(2)) all = all + broadcast_to(bias, all->shape);
  const Ints given = call.list("qkv_hidden_sizes", {});
  check(given.empty() || given.size() == 3, "qkv_hidden_sizes needs three sizes");
  const Values parts = split_along(
      all, 2, given.empty() ? Syms(3, all->dim(2) / 3) : Syms(given.begin(), given.end()));
  const int64_t count = head_count(call, "num_heads");
  const Value past = call.optional_input(4);
  check(!past || (past->rank() == 5 && past->dim(0) == 2),
        "the past needs 5 dimensions, of which the first is 2");
  const Value k = after(past ? row_of(past, 0) : past, heads_of(parts[1], count));
  const Value v = after(past ? row_of(past, 1) : past, heads_of(parts[2], count));
  const Value y = attend_with_masks(call, heads_of(parts[0], count), k, v, 3, 5);
  if (call.layer().output_count == 1) return {y};
  return {y, concat({unsqueeze(k, 0), unsqueeze(v, 0)}, 0)};
}

Values attend_by_heads(Call& call) {
  const int64_t count = head_count(call, "num_heads");
  Values parts;
  for (size_t i = 0; i < 3 && call.has_input(i); ++i) {
    const Value x = call.input(i);
    if (x->rank() != 5) {
      parts.push_back(x);
      continue;
    }
    // It holds those that follow too, as [batch, length, heads, which, size].
    for (const Value part : split_along(x, 3, Syms(3 - i, 1)))
      parts.push_back(with_axes_as(part, 2, 3, {x->dim(2) * x->dim(4)}));
  }
  check(parts.size() == 3, "it needs queries, keys and values");
  Sym start;
  for (Value& x : parts) {
    check(x->rank() == 3 || x->rank() == 4, "{} needs 3 to 5 dimensions", x);
    if (x->rank() == 4) continue;  // They come from a cache, and have had their bias.
    if (const Value bias = call.optional_input(3))
      x = x + slice(flattened(bias), 0, start, x->dim(2));
    start = start + x->dim(2);
    x = heads_of(x, count);
  }
  const Value k = after(call.optional_input(6), parts[1]);
  const Value v = after(call.optional_input(7), parts[2]);
  return {attend_with_masks(call, parts[0], k, v, 4, 5), k, v};
}

/// Where a step's tokens go in each sequence's cache. Values are [batch, 1, 1, 1].
class Step {
 public:
  Step(Call& call, Value q)
      : graph_(call.graph()),
        count_(q->dim(2)),
        longest_(call.size(6)),
        end_(cast(reshape(call.input(5), {q->dim(0), 1, 1, 1}), DType::Int64) + 1),
        // A prompt may be padded at its end.
        start_(maximum(end_ - size_value(graph_, count_), scalar_like(end_, 0))) {}

  [[nodiscard]] const Sym& longest() const { return longest_; }
  /// As [batch, 1, tokens, 1].
  [[nodiscard]] Value places() const { return start_ + count_along(graph_, count_, 2, 4); }

  /// `past` may be null, and may have room to spare.
  [[nodiscard]] Value append(Value past, Value heads) const {
    if (!past) past = slice(heads, 2, 0, 0);
    check(past->rank() == 4, "the past needs 4 dimensions");
    past = with_shape(past, {heads->dim(0), heads->dim(1), past->dim(2), heads->dim(3)});
    const Sym room = max(past->dim(2), longest_);
    // What is not in use may hold anything, and zero times a NaN is no zero.
    const Value kept =
        or_zero(less(count_along(graph_, room, 2, 4), start_), window_on(past, 2, 0, room));
    // A length that makes no sense fails the run, as an index out of range.
    const Value is_sound = both(is_within(end_ - 1, longest_), is_within(start_, past->dim(2) + 1));
    Values positions =
        transformed(count_up(0, 4), [&](int64_t i) { return iota(graph_, heads->shape, i); });
    positions[2] = where(is_sound, places(), size_value(graph_, room));
    return scatter(kept, heads, positions);
  }

  /// A window that is not positive has no end.
  [[nodiscard]] Value sees(int64_t window) const {
    const Value key = iota(graph_, {longest_}, 0);
    const Value is_earlier = at_most(key, places());
    return window > 0 ? both(is_earlier, less(places() - key, size_value(graph_, window)))
                      : is_earlier;
  }

 private:
  Graph& graph_;
  Sym count_;
  Sym longest_;
  Value end_;
  Value start_;
};

Values read_grouped_heads(Call& call) {
  const int64_t queries = head_count(call, "num_heads");
  const int64_t keys = head_count(call, "kv_num_heads");
  check(queries < INT32_MAX && queries % keys == 0, "num_heads must be a multiple of kv_num_heads");
  if (!call.has_input(1))
    return split_along(heads_of(call.input(0), queries + 2 * keys), 1, {queries, keys, keys});
  return {heads_of(call.input(0), queries), heads_of(call.input(1), keys),
          heads_of(call.input(2), keys)};
}

Values attend_in_groups(Call& call) {
  call.only("causal", 1);
  call.only("qk_output", 0);
  call.only("sliding_window_cache", 0);
  for (const char* name : {"k_quant_type", "v_quant_type"}) call.choice(name, {"NONE"});
  Values heads = read_grouped_heads(call);
  const Step step(call, heads[0]);
  const bool interleaves = call.flag("rotary_interleaved");
  const Value given_positions = call.optional_input(9);
  if (call.flag("do_rotary")) {
    const Value positions = given_positions ? given_positions : without_axes(step.places(), {1, 3});
    for (const size_t i : {0, 1}) heads[i] = rotated(call, heads[i], positions, 7, interleaves);
  }
  const Value keys = step.append(call.optional_input(3), heads[1]);
  const Value values = step.append(call.optional_input(4), heads[2]);
  const Value q = heads[0];
  Value bias = call.has_input(10) ? call.input(10) : scalar_like(q, 0);
  bias = where(step.sees(call.integer("local_window_size", -1)), bias, scalar_like(q, -INFINITY));

  // A sink is the score of one more key, whose value is zero.
  const bool has_sink = call.integer("smooth_softmax", 0) == 1 || call.has_input(11);
  if (has_sink) {
    const Value sink = call.has_input(11) ? placed_at(call.input(11), 1, 4) : scalar_like(q, 0);
    const Shape rows = part(q->shape, 0, 3);
    bias = concat({broadcast_to(bias, concatenated(rows, {step.longest()})),
                   broadcast_to(sink, concatenated(rows, {1}))},
                  3);
  }
  const auto in_use = [&](Value x) {
    return window_on(slice(x, 2, 0, step.longest()), 2, 0, step.longest() + (has_sink ? 1 : 0));
  };
  return {attend(call, q, in_use(keys), in_use(values), bias, call.real("softcap", 0)), keys,
          values};
}

}  // namespace

Operators microsoft_attention_operators() {
  return {
      {"com.microsoft.Attention", project_and_attend, "No rotation, and no shared buffer"},
      {"com.microsoft.GroupQueryAttention", attend_in_groups, "The cache is not quantized"},
      {"com.microsoft.MultiHeadAttention", attend_by_heads, "No shared buffer"},
      {"com.microsoft.RotaryEmbedding", rotate_heads},
  };
}

}  // namespace ingot::aot
