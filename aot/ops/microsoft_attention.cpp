#include "aot/ops/microsoft_attention.h"

#include <cmath>

#include "aot/operators.h"
#include "aot/ops/quantization.h"

namespace ingot::aot {
namespace {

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

/// Padding's mask and the bias may be null.
Value attend_with_masks(Call& call, Value q, Value k, Value v, Value mask, Value bias) {
  const Shape scores{q->dim(2), k->dim(2)};
  const Value filter = scalar_like(widened(q), call.real("mask_filter_value", -10000));
  if (bias) bias = widened(bias);
  const auto add = [&](Value more) { bias = bias ? bias + more : more; };
  if (mask) add(where(keys_in_use(mask, q->dim(0), scores[1]), scalar_like(filter, 0), filter));
  if (call.flag("unidirectional")) {
    const Value lead = iota(call.graph(), scores, 1) - iota(call.graph(), scores, 0);
    add(or_zero(less(size_value(call.graph(), scores[1] - scores[0]), lead),
                scalar_like(filter, -INFINITY)));
  }
  return attend_heads(call, q, k, v, bias);
}

/// `past` may be null.
Value after(Value past, Value heads) {
  check(!past || past->rank() == 4, "the past needs 4 dimensions");
  return past ? concat({past, heads}, 2) : heads;
}

/// `all` has the queries, the keys and the values, before the bias in input 2. The rest may be
/// null.
Values attend_projected(Call& call, Value all, Value mask, Value past, Value scores_bias) {
  call.only("do_rotary", 0);
  call.only("past_present_share_buffer", 0);
  call.ignore("rotary_embedding_dim");
  check(all->rank() == 3, "its input needs 3 dimensions");
  if (const Value bias = call.optional_input(2)) all = all + broadcast_to(bias, all->shape);
  const Ints given = call.list("qkv_hidden_sizes", {});
  check(given.empty() || given.size() == 3, "qkv_hidden_sizes needs three sizes");
  const Values parts = split_along(
      all, 2, given.empty() ? Syms(3, all->dim(2) / 3) : Syms(given.begin(), given.end()));
  const int64_t count = head_count(call, "num_heads");
  check(!past || (past->rank() == 5 && past->dim(0) == 2),
        "the past needs 5 dimensions, of which the first is 2");
  const Value k = after(past ? row_of(past, 0) : past, heads_of(parts[1], count));
  const Value v = after(past ? row_of(past, 1) : past, heads_of(parts[2], count));
  const Value y = attend_with_masks(call, heads_of(parts[0], count), k, v, mask, scores_bias);
  if (call.layer().output_count == 1) return {y};
  return {y, concat({unsqueeze(k, 0), unsqueeze(v, 0)}, 0)};
}

Values project_and_attend(Call& call) {
  return attend_projected(call, multiply_like_numpy(call.input(0), call.input(1)),
                          call.optional_input(3), call.optional_input(4), call.optional_input(5));
}

Values project_codes_and_attend(Call& call) {
  const Quantized x{call.input(0), call.input(3), call.optional_input(6)};
  const Quantized weights{call.input(1), call.input(4), call.zero_points(7)};
  return attend_projected(call, scaled_sums(integer_product(x, weights), x, weights),
                          call.optional_input(5), call.optional_input(8), {});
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
  return {attend_with_masks(call, parts[0], k, v, call.optional_input(4), call.optional_input(5)),
          k, v};
}

/// T5's bias. Near distances have a bucket each, and further ones share theirs by their logarithm.
Value bias_by_distance(Call& call) {
  Graph& graph = call.graph();
  const Value given = call.input(0);
  check(given->rank() == 2 && given->dim(0).is_constant(),
        "its table needs 2 dimensions, of which the first is fixed");
  const Value table = reshape(given, {given->dim(1), given->dim(0)});  // It is stored by columns.
  const bool looks_ahead = call.flag("is_bidirectional");
  const int64_t buckets = given->dim(0).constant() / (looks_ahead ? 2 : 1);
  const int64_t exact = buckets / 2;
  const auto furthest = call.attribute<int64_t>("max_distance");
  check(exact > 0 && buckets <= kLargestLiteral && furthest > exact && furthest < INT32_MAX,
        "it needs 2 to {} buckets a side, and a max_distance beyond half of them", kLargestLiteral);
  const auto nearest_in = [&](int64_t bucket) -> Element {
    if (bucket <= exact) return bucket;
    const double share = static_cast<double>(bucket - exact) / static_cast<double>(buckets - exact);
    const auto first = static_cast<double>(exact);
    const double bound = first * std::pow(static_cast<double>(furthest) / first, share);
    return static_cast<int64_t>(std::ceil(bound - 1e-9));
  };
  const Value bounds =
      literal(graph, DType::Int64, {buckets - 1}, transformed(count_up(1, buckets), nearest_in));

  const Shape scores{call.size(1), call.size(2)};
  const Value lead = iota(graph, {scores[0] + scores[1], 1}, 0) - size_value(graph, scores[0]);
  const Value distance = looks_ahead ? unary(Opcode::Abs, lead) : -lead;
  Value bucket = sum(cast(at_most(bounds, distance), DType::Int64), {1});
  if (looks_ahead) bucket = bucket + or_zero(is_negative(-lead), size_value(graph, buckets));
  const Value place =
      iota(graph, scores, 1) - iota(graph, scores, 0) + size_value(graph, scores[0]);
  return unsqueeze(take(take(table, 1, flattened(bucket)), 1, place), 0);
}

}  // namespace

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

Value attend_heads(Call& call, Value q, Value k, Value v, Value bias, double cap) {
  Attributes attributes{{"softcap", cap}};
  if (const double scale = call.real("scale", 0); scale != 0) attributes["scale"] = scale;
  if (bias) bias = broadcast_to(bias, broadcast_shapes(bias->shape, {k->dim(2)}));
  return side_by_side(call.lower_as("Attention", {q, k, v, bias}, attributes));
}

Value rotated(Call& call, Value heads, Value positions, size_t first_table, bool interleaves,
              int64_t features) {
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

Operators microsoft_attention_operators() {
  return {
      {"com.microsoft.Attention", project_and_attend, "No rotation, and no shared buffer"},
      {"com.microsoft.MultiHeadAttention", attend_by_heads, "No shared buffer"},
      {"com.microsoft.QAttention", project_codes_and_attend, "As Attention"},
      {"com.microsoft.RelativePositionBias", bias_by_distance},
      {"com.microsoft.RotaryEmbedding", rotate_heads},
  };
}

}  // namespace ingot::aot
