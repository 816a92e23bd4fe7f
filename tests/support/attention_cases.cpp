#include <cmath>

#include "tests/support/cases.h"

namespace ingot::tests {
namespace {

Value heads_of(Value x, int64_t heads) {
  return move_axis(reshape(x, {x->dim(0), x->dim(1), heads, x->dim(2) / heads}), 2, 1);
}

Value merged_heads(Value x) {
  return reshape(move_axis(x, 1, 2), {x->dim(0), x->dim(2), x->dim(1) * x->dim(3)});
}

Value mask_of(Network& net, Value is_seen, double hidden) {
  return where(is_seen, filled(net.graph(), net.type(), {}, 0.0),
               filled(net.graph(), net.type(), {}, hidden));
}

void attention_without_a_mask(Network& net) {
  net.output(attention(net.input({2, 70, 64}), net.input({2, 150, 64}), net.input({2, 150, 64}), {},
                       {0.3}));
}

void attention_of_odd_heads(Network& net) {
  net.output(attention(net.input({19, 40}), net.input({77, 40}), net.input({77, 24}), {}, {-0.4}));
  net.output(attention(net.input({5, 12}), net.input({9, 12}), net.input({9, 12}),
                       net.input({5, 9}), {0.5}));
}

void attention_of_wide_heads(Network& net) {
  net.output(
      attention(net.input({20, 160}), net.input({40, 160}), net.input({40, 160}), {}, {0.2}));
}

/// Too long to be taken in steps, where there are no tensor cores. The first rows see no key.
void attention_of_dynamic_lengths(Network& net) {
  const Sym queries = net.size("queries", {53, 3, 1});
  const Sym keys = net.size("keys", {141, 0, 1});
  const Shape scores{queries, keys};
  const Value is_seen = less(iota(net.graph(), scores, 1), iota(net.graph(), scores, 0) * 3 - 4);
  net.output(attention(net.input({2, queries, 10}), net.input({2, keys, 10}),
                       net.input({2, keys, 22}), mask_of(net, is_seen, -INFINITY), {0.4, true}));
}

/// No kernel takes values so wide, so these queries go in two bands.
void attention_of_many_queries(Network& net) {
  const Sym keys = net.size("keys", {5});
  net.output(attention(net.input({260, 8}), net.input({keys, 8}), net.input({keys, 168}),
                       net.input({260, keys}), {0.4}));
}

void attention_of_dynamic_and_wide_heads(Network& net) {
  const Sym length = net.size("length", {37});
  const Value x = net.input({length, net.size("features", {19})});
  net.output(attention(x, x, net.input({length, 300}), {}, {0.3}));
}

void attention_of_heads_too_large_for_the_chip(Network& net) {
  const Sym length = net.size("length", {75, 1});
  net.output(attention(net.input({length, 512}), net.input({length, 512}), net.input({length, 512}),
                       {}, {0.15}));
  const Shape scores{length, length};
  const Value is_seen = less(iota(net.graph(), scores, 1), iota(net.graph(), scores, 0));
  net.output(attention(net.input({2, length, 300}), net.input({2, length, 300}),
                       net.input({2, length, 20}), mask_of(net, is_seen, -INFINITY), {0.2, true}));
}

void attention_with_masked_rows(Network& net) {
  const Value is_seen = less(iota(net.graph(), {40, 136}, 1) + 3, iota(net.graph(), {40, 136}, 0));
  const Value q = net.input({40, 32});
  const Value k = net.input({136, 32});
  net.output(attention(q, k, k, mask_of(net, is_seen, -INFINITY), {0.5, true}));
  net.output(attention(q, k, k, mask_of(net, is_seen, -INFINITY), {0.5, false}));
}

/// A row that is masked gives zeros, but one that meets a NaN must not.
void attention_to_a_key_that_is_nan(Network& net) {
  const Value k = net.input({2, 8}, net.type(), {0.5, double{NAN}, 1.0});
  net.output(attention(net.input({3, 8}), k, net.input({2, 8}), {}, {0.5, true}));
}

void narrowed_layer_with_a_float32_mask(Network& net) {
  const Value x = net.input({2, 64, 64});
  const Value mask = net.input({2, 64, 64}, DType::Float32, {0.0, -3.4e38, 0.5});
  const Values projections{linear(net, x, 64), linear(net, x, 64), linear(net, x, 64)};
  const Value mixed = attention(projections[0], projections[1], projections[2], mask, {0.125});
  net.output(normalize(Norm::Standard, linear(net, mixed, 64) + x, {2}, 1e-12));
  net.lower_precision(DType::Float16);
}

void encoder_layer_of_dynamic_sizes(Network& net) {
  const Sym batch = net.size("batch", {1, 3, 2});
  const Sym length = net.size("length", {1, 13, 70});
  const Value x = net.input({batch, length, 64});
  const Value is_seen =
      net.input({batch, 1, 1, length}, DType::Bool, {int64_t{1}, int64_t{1}, int64_t{0}});
  const Values projections{linear(net, x, 64), linear(net, x, 64), linear(net, x, 64)};
  const Value mixed = attention(heads_of(projections[0], 2), heads_of(projections[1], 2),
                                heads_of(projections[2], 2), mask_of(net, is_seen, -1e4), {0.2});
  net.output(normalize(Norm::Standard, linear(net, merged_heads(mixed), 64) + x, {2}, 1e-5));
}

/// Rotary embedding, a cache that is updated in place, and heads that share keys.
void decoder_layer(Network& net, int64_t tokens) {
  constexpr int64_t kCapacity = 264;
  const Value positions =
      net.input({tokens, 1}, DType::Int64, {int64_t{200}, int64_t{201}, int64_t{202}});
  const Value angles = take(net.weight({kCapacity, 32}), 0, reshape(positions, {tokens}));
  const auto rotated = [&](Value x) {
    return x * unary(Opcode::Cos, angles) +
           concat({-half_of(x, 1), half_of(x, 0)}, 3) * unary(Opcode::Sin, angles);
  };
  const auto remembered = [&](Value x) {
    const Value past = net.input({1, 2, kCapacity, 32});
    const auto along = [&](int64_t axis) { return iota(net.graph(), x->shape, axis); };
    const Value present = scatter(past, x, {along(0), along(1), positions, along(3)});
    net.alias(net.output(present), past);
    return reshape(broadcast_to(unsqueeze(present, 2), {1, 2, 3, kCapacity, 32}),
                   {1, 6, kCapacity, 32});
  };
  const Value all = linear(net, net.input({1, tokens, 48}), 320);
  const Value keys = remembered(rotated(heads_of(slice(all, 2, 192, 64), 2)));
  const Value values = remembered(heads_of(slice(all, 2, 256, 64), 2));
  const Value is_seen = less(iota(net.graph(), {kCapacity}, 0), positions + 1);
  net.output(merged_heads(attention(rotated(heads_of(slice(all, 2, 0, 192), 6)), keys, values,
                                    mask_of(net, is_seen, -INFINITY), {0.2})));
}

/// Keys lie in a grid, and their bias is the sum of one for their row and one for their column.
void attention_with_relative_positions(Network& net) {
  const Value bias = net.input({2, 20, 6, 1}) + net.input({2, 20, 1, 14});
  net.output(attention(net.input({2, 20, 32}), net.input({2, 84, 32}), net.input({2, 84, 32}),
                       reshape(bias, {2, 20, 84}), {0.2}));

  // Each column of queries has a matrix of its own for the keys' columns.
  const Value q = net.input({2, 4, 5, 32});
  const Value by_column = matmul(transpose(q, {2, 0, 1, 3}), net.weight({5, 1, 32, 8}, 32));
  const Value both = unsqueeze(transpose(by_column, {1, 2, 0, 3}), 3) + net.input({2, 4, 5, 3, 1});
  net.output(attention(reshape(q, {2, 20, 32}), net.input({2, 24, 32}), net.input({2, 24, 32}),
                       reshape(both, {2, 20, 24}), {0.2}));
}

void attention_whose_heads_are_interleaved(Network& net) {
  const auto heads = [&] { return net.input({2, 3, 20, 16}); };
  const Value y = attention(heads(), heads(), heads(), {}, {0.25});
  net.output(linear(net, reshape(transpose(y, {0, 2, 3, 1}), {2, 20, 48}), 24));
}

/// Queries see a start of the keys, a window of them, or none, by a finite mask that is data.
void attention_that_skips_masked_keys(Network& net) {
  const Sym keys = net.size("keys", {40, 600});
  const auto bounds = [&](const std::vector<Scalar>& two) {
    return net.input({2, 1, 1, 1}, DType::Int64, two) + iota(net.graph(), {40, 1}, 0) * 4;
  };
  const Value key = iota(net.graph(), {keys}, 0);
  const Value sees = elementwise(Opcode::And, {less(bounds({int64_t{-200}, int64_t{280}}), key),
                                               less(key, bounds({int64_t{270}, int64_t{400}}))});
  const auto heads = [&](const Sym& rows) { return net.input({2, 2, rows, 32}); };
  net.output(
      attention(heads(40), heads(keys), heads(keys), mask_of(net, sees, -INFINITY), {0.3, true}));
  const Value lengths =
      net.input({2, 1, 1, 1}, DType::Int64, std::vector<Scalar>{int64_t{0}, int64_t{130}});
  const double lowest = net.type() == DType::Float16 ? -65504 : -0x1p127;
  net.output(attention(heads(3), heads(keys), heads(keys), mask_of(net, less(key, lengths), lowest),
                       {0.3}));
}

/// Two sequences whose pages are interleaved. The second starts in its third page.
Value attend_to_pages(Network& net, const PagedAttention& op, const Sym& tokens, Value keys,
                      Value values, Value sinks) {
  const auto numbers = [&](const Shape& shape, const Ints& all) {
    return net.input(shape, DType::Int64, std::vector<Scalar>(all.begin(), all.end()));
  };
  const Value q = net.input({2, tokens, sinks->dim(0), keys->dim(2)}) * 3;
  return net.graph().add({op,
                          net.type(),
                          q->shape,
                          {q, keys, values, numbers({2, 4}, {5, 0, 3, 6, 1, 4, 2, 7}),
                           numbers({2}, {3, 2 * op.page + 9}), sinks}});
}

void paged_attention(Network& net) {
  const Value no_sinks = filled(net.graph(), DType::Float32, {12}, -INFINITY);
  net.output(attend_to_pages(net, {64, 0.25}, net.size("tokens", {1, 7, 23}),
                             net.input({512, 2, 16}), net.input({512, 2, 16}), no_sinks));
}

void paged_attention_with_window_cap_sinks_and_codes(Network& net) {
  const auto cache = [&] {
    const Value codes = cast(net.input({256, 1, 32}, DType::Int8), DType::Float32);
    return cast((codes - 50) * net.input({256, 1, 1}, DType::Float32) * 0.02, net.type());
  };
  net.output(attend_to_pages(net, {32, 0.3, 2, 40}, net.size("tokens", {1, 50, 3}), cache(),
                             cache(), net.input({11}, DType::Float32)));
}

}  // namespace

Cases attention_cases() {
  return {
      {"paged_attention", {DType::Float16, DType::Float32}, paged_attention},
      {"paged_attention_with_window_cap_sinks_and_codes", kHalf,
       paged_attention_with_window_cap_sinks_and_codes},
      {"attention_without_a_mask", kFloats, attention_without_a_mask},
      {"attention_of_odd_heads", {DType::Float16, DType::Float32}, attention_of_odd_heads},
      {"attention_of_wide_heads", kHalf, attention_of_wide_heads},
      {"attention_of_dynamic_lengths", kFloats, attention_of_dynamic_lengths},
      {"attention_of_many_queries", kSingle, attention_of_many_queries},
      {"attention_of_dynamic_and_wide_heads", kSingle, attention_of_dynamic_and_wide_heads},
      {"attention_of_heads_too_large_for_the_chip", kHalf,
       attention_of_heads_too_large_for_the_chip},
      {"attention_with_relative_positions", kHalf, attention_with_relative_positions},
      {"attention_whose_heads_are_interleaved", kHalf, attention_whose_heads_are_interleaved},
      {"attention_that_skips_masked_keys",
       {DType::Float16, DType::Float32},
       attention_that_skips_masked_keys},
      {"attention_with_masked_rows", kHalf, attention_with_masked_rows},
      {"attention_to_a_key_that_is_nan", kSingle, attention_to_a_key_that_is_nan},
      {"narrowed_layer_with_a_float32_mask", kSingle, narrowed_layer_with_a_float32_mask},
      {"encoder_layer_of_dynamic_sizes",
       {DType::Float16, DType::Float32},
       encoder_layer_of_dynamic_sizes},
      {"decoder_layer_for_one_token", kHalf, [](Network& net) { decoder_layer(net, 1); }},
      {"decoder_layer_for_three_tokens", kHalf, [](Network& net) { decoder_layer(net, 3); }},
  };
}

}  // namespace ingot::tests
