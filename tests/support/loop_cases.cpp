#include <cmath>

#include "tests/support/cases.h"

namespace ingot::tests {
namespace {

using enum Opcode;

void every_float_operation(Network& net) {
  const Value x = net.input({5, 24}) * 4;
  const Value y = net.input({5, 24});
  for (const Opcode opcode : {Neg, Abs, Floor, Ceil, Round, Exp, Sin, Cos, Tanh, Erf, Sigmoid})
    net.output(unary(opcode, x));
  for (const Opcode opcode : {Sqrt, Log}) net.output(unary(opcode, y));
  for (const Opcode opcode : {Add, Sub, Mul, Div, Rem, Pow, Min, Max, Equal, Less, LessEqual})
    net.output(elementwise(opcode, {x, y}));
}

void inverse_and_hyperbolic_functions(Network& net) {
  const Value x = net.input({5, 24});
  Values results{unary(Acosh, x + 2.5)};
  for (const Opcode opcode : {Tan, Asin, Acos, Atan, Sinh, Cosh, Asinh, Atanh, Expm1, Log1p})
    results.push_back(unary(opcode, x));
  net.output(concat(results, 0));
}

/// Each is divided by the true sine, so that those near a zero count as much.
void sines_of_any_size(Network& net) {
  const Value x =
      net.input({200}, net.type(), {355.0, -710.0, 21.984375, 65504.0, 1e-4, -1.5703125});
  net.output(widened(unary(Sin, x)) / unary(Sin, widened(x)));
  net.output(unary(Sin, unary(Floor, net.input({200}) * 1024) * 0.0625));
}

/// As a ratio, since its quick form cancels there.
void tanh_near_zero(Network& net) {
  const Value x = net.input({8}, net.type(), {1e-6, -7e-5, 3e-4, -0.0078, 0.0079, 0.05, -0.3, 6.0});
  net.output(widened(unary(Tanh, x)) / unary(Tanh, widened(x)));
}

void infinities_and_nans(Network& net) {
  const Value x =
      net.input({16}, net.type(), {INFINITY, -INFINITY, NAN, 0.0, -0.0, 1e-3, 200.0, -200.0});
  const Value y = net.input({16}, net.type(), {NAN, 1.0, -INFINITY});
  for (const Opcode opcode : {Exp, Tanh, Erf, Sigmoid}) net.output(unary(opcode, x));
  for (const Opcode opcode : {Min, Max, Div, Less, Equal}) net.output(elementwise(opcode, {x, y}));
  net.output(reduce(Max, reshape(x, {4, 4}), {1}));
}

void every_integer_operation(Network& net) {
  const int64_t lowest = std::get<int64_t>(lowest_of(net.type()));
  const Value x = net.input(
      {40}, net.type(), {int64_t{-7}, int64_t{0}, lowest, int64_t{100}, highest_of(net.type())});
  const Value y = net.input({40}, net.type(), {int64_t{-1}, int64_t{0}, int64_t{3}, int64_t{-120}});
  Values results{-x, unary(Abs, x), cast(less(x, y), net.type())};
  for (const Opcode opcode :
       {Add, Sub, Mul, Div, Rem, Min, Max, BitAnd, BitOr, BitXor, ShiftLeft, ShiftRight})
    results.push_back(elementwise(opcode, {x, y}));
  net.output(concat(results, 0));
  net.output(reduce(Add, x, {0}));
  net.output(cast(x, DType::Float32));
}

void extrema_of_negated_integers(Network& net) {
  const Values x{net.input({96}), net.input({96}), net.input({96})};
  const Value rows = net.input({24, 8});
  for (const Opcode opcode : {Min, Max}) {
    net.output(elementwise(opcode, {elementwise(opcode, {-x[0], -x[1]}), -x[2]}));
    net.output(reduce(opcode, -rows, {1}));
  }
  net.output(elementwise(Max, {unary(Abs, x[0]), unary(Abs, x[1])}));
}

void casts_and_logic(Network& net) {
  const Value x = net.input({3, 16}) * 64;
  const Value flag = net.input({3, 16}, DType::Bool);
  for (const DType type :
       {DType::Int8, DType::Int64, DType::Float16, DType::BFloat16, DType::Float64})
    net.output(cast(x, type));
  net.output(cast(unary(Abs, x) * 2, DType::UInt8));
  net.output(elementwise(Xor, {elementwise(And, {flag, is_negative(x)}),
                               unary(Not, cast(unary(Floor, x), DType::Bool))}));
  net.output(where(flag, x, cast(iota(net.graph(), {3, 16}, 1), net.type())));
}

void views_of_views(Network& net) {
  const Value x = net.input({4, 6, 8});
  const Value flipped = slice(transpose(x, {2, 0, 1}), 2, 5, 3, -2);
  const Value padded = pad(reshape(flipped, {6, 16}), {1, -2}, {2, 5}, scalar_like(x, 0.5));
  net.output(concat({padded, broadcast_to(net.input({1, 19}), {3, 19}), -padded}, 0));
  net.output(x);
  net.output(x);
}

void transpositions(Network& net) {
  const Value image = net.input({2, 40, 6, 12});
  net.output(move_axis(image, 1, 3));
  const Value odd = transposed(net.input({67, 35}) * net.input({67, 35}) + net.input({35}));
  net.output(where(is_negative(odd), net.input({35, 67}), odd * net.input({67})));
  const Sym height = net.size("height", {5, 1, 0});
  const Value pixels = move_axis(net.input({height, net.size("width", {27, 3, 4}), 24}), 2, 0);
  net.output(pad(pixels, {0, 0, 1}, {8, 1, 0}, scalar_like(pixels, 2)));
  const Value codes = transposed(net.input({48, 32}, DType::Int64, 7));
  net.output(take(net.input({7}), 0, codes));
}

/// The sizes may be large, so each first kernel stores what it makes as it comes.
void results_that_are_wanted_transposed(Network& net) {
  const Sym batch = net.size("batch", {2});
  const Value rows = normalize(Norm::Standard, net.input({batch, 72, 128}), {2}, 1e-5);
  net.output(linear(net, transposed(rows), 24));
  net.output(rows + 1);
  const Value scores =
      matmul(net.input({batch, 8, 32, 16}), transposed(net.input({batch, 8, 40, 16})));
  net.output(linear(net, move_axis(scores, 1, 3), 8));
}

void constant_outputs(Network& net) {
  net.output(net.weight({3, 5}) * 2);
  net.output(literal(net.graph(), DType::Int64, {3},
                     {Sym(4), net.input({net.size("n", {2, 7})})->dim(0) * 3 - 9, Sym(-1)}));
}

void reductions_along_each_axis(Network& net) {
  const Value x = net.input({3, 70, 40});
  net.output(reduce(Add, x, {2}));
  net.output(unary(Tanh, reduce(Max, x, {1})));
  net.output(reduce(Min, x, {0, 2}));
  net.output(reduce(Mul, x, {0}));
  net.output(mean(x * x, {0, 1, 2}));
}

void norms(Network& net) {
  const Value x = net.input({5, 328}) + net.input({5, 328});
  net.output(normalize(Norm::Standard, x, {1}, 1e-5) * net.weight({328}) + net.weight({328}));
  net.output(normalize(Norm::Rms, x, {1}, 1e-5));
  net.output(normalize(Norm::Softmax, x, {0}));
  net.output(normalize(Norm::LogSoftmax, x, {1}));
}

void norm_of_values_far_from_zero(Network& net) {
  net.output(normalize(Norm::Standard, net.input({2, 64}, net.type(), {1000.0, 1001.0, 1002.5}),
                       {1}, 1e-5));
}

void softmax_of_long_rows(Network& net) {
  net.output(normalize(Norm::Softmax, net.input({2, 70001}) * 4, {1}));
}

void group_norm_between_convolutions(Network& net) {
  const Value x = convolved(net, net.input({2, 8, 6, 5}), {24});
  const Value y = reshape(normalize(Norm::Standard, reshape(x, {2, 4, 180}), {2}, 1e-5), x->shape);
  net.output(convolved(net, silu(y * net.weight({24, 1, 1})), {8, 1}));
}

void group_norm_of_large_groups(Network& net) {
  const Value x = convolved(net, net.input({2, 8, 72, 60}), {12, 1});
  net.output(reshape(normalize(Norm::Standard, reshape(x, {2, 2, 25920}), {2}, 1e-5), x->shape));
  const Value far = unary(Floor, net.input({1, 2, 160, 160}) * 4) + 2000;
  net.output(normalize(Norm::Standard, reshape(far, {1, 2, 25600}), {2}, 1e-5));
  net.output(normalize(Norm::Standard, reshape(x, {2, 2, 6, 4320}), {2, 3}, 1e-5));
  net.output(normalize(Norm::Standard, net.input({1, 3, 1, 25001}), {2, 3}, 1e-5));
}

void group_norm_of_any_size(Network& net) {
  const Sym height = net.size("height", {9, 1, 0, 3});
  const Sym width = net.size("width", {7, 1, 2, 0});
  const Value x = move_axis(net.input({2, height, width, 12}), 3, 1);
  const Value groups = reshape(x, {2, 3, 4 * height * width});
  net.output(reshape(normalize(Norm::Standard, groups, {2}, 1e-5), x->shape));
  const Value sound = net.input({1, net.size("length", {2, 0, 1, 9001}), 8});
  net.output(normalize(Norm::Standard, transposed(sound), {2}, 1e-5));
}

/// Each channel has one click, at the start or a quarter further than the last's.
void instance_norm_of_clicks(Network& net) {
  const Shape shape{1, 4, 120'000};
  const Value is_click = equal(iota(net.graph(), shape, 2), iota(net.graph(), shape, 1) * 30'000);
  net.output(
      normalize(Norm::Standard, net.input(shape) + cast(is_click, net.type()) * 3001, {2}, 1e-5));
}

void pools(Network& net) {
  const Value x = convolved(net, net.input({2, 8, 9, 11}), {16, 1});
  net.output(reduce(Max, unfold(with_margin(x, 1, -INFINITY), {{3, 3}, {2, 2}, {1, 1}}), {4, 5}));
  net.output(mean(x, {2, 3}));
}

void gathers(Network& net) {
  const Value table = net.weight({50, 24});
  const Value ids = net.input({2, 7}, DType::Int64, 100);
  net.output(take(table, 0, ids - 50) + 1);
  net.output(take(transposed(net.input({6, 5}) * 2), 1, net.input({9}, DType::Int32, 6)));
  net.output(
      take(table, 1, take(net.input({8}, DType::Int64, 24), 0, net.input({3}, DType::Int64, 8))));
}

void scatters(Network& net) {
  const Value rows = net.input({3, 1}, DType::Int64, {int64_t{4}, int64_t{-1}, int64_t{0}});
  const Value columns = iota(net.graph(), {3, 16}, 1);
  const Value first = scatter(net.input({7, 16}) * 2, net.input({3, 16}), {rows, columns});
  net.output(first + 1);
  net.output(scatter(first, linear(net, net.input({3, 8}), 16), {rows, columns}));
}

void outputs_over_their_inputs(Network& net) {
  const Value a = net.input({6, 6});
  const Value b = net.input({6, 6});
  net.alias(net.output(transposed(b)), a);
  net.alias(net.output(a), b);
  net.output(a + b);
}

void dynamic_sizes(Network& net) {
  const Sym batch = net.size("batch", {2, 1, 0, 5, 3});
  const Sym length = net.size("lane", {7, 130, 4, 1, 0});
  const Value x = net.input({batch, length, 24});
  net.output(normalize(Norm::Softmax, transpose(x, {0, 2, 1}), {2}));
  net.output(reduce(Add, concat({x, net.input({batch, 2, 24})}, 1), {1}));
  net.output(reshape(x, {length * 4, batch * 6}) * 3);
}

void sizes_that_may_broadcast(Network& net) {
  net.output(net.input({net.size("a", {3, 1, 4}), 8}) + net.input({net.size("b", {3, 5, 1}), 8}));
}

/// Each part has a kernel of its own, but for the one that a reduction finishes.
void wide_concat(Network& net) {
  const Value x = net.input({2, net.size("length", {3, 0, 1}), 4});
  Values parts(9, x);
  parts[2] = -x;
  parts[4] = normalize(Norm::Softmax, x, {2});
  parts[5] = reduce(Opcode::Add, net.weight({2, 3, 4}), {1});
  parts.push_back(x);
  net.output(concat(parts, 1) * 2);
}

void norms_of_rows_that_become_one(Network& net) {
  const Value x = net.input({3, net.size("length", {5, 1})});
  net.output(normalize(Norm::Softmax, x, {1}));
  net.output(normalize(Norm::Rms, transposed(x), {0}, 0.5));
}

void reductions_that_blocks_share(Network& net) {
  const Value x = net.input({70'001, 2});
  net.output(reduce(Max, x, {0, 1}));
  net.output(mean(x * x, {0}));
  net.output(normalize(Norm::Standard, reshape(x, {140'002}) + 3, {0}, 1e-5));
}

void rows_scaled_by_their_totals(Network& net) {
  const auto scaled = [](Value x) {
    return x / reduce(Opcode::Max, unary(Opcode::Abs, x), {x->rank() - 1});
  };
  net.output(scaled(net.input({net.size("rows", {1, 7}), 200})));
  net.output(scaled(transposed(net.input({2, 33, 16}))));
}

void totals_of_normalized_rows(Network& net) {
  const Sym rows = net.size("rows", {1, 7});
  const Value x = normalize(Norm::Rms, net.input({2, rows, 200}), {2}, 1e-5) * net.weight({200});
  const Value flat = reshape(x, {2 * rows, 200});
  const Value peak = reduce(Max, unary(Abs, flat), {1});
  const Value scaled = flat / peak;
  net.output(peak);
  net.output(scaled - mean(scaled, {1}));
}

void totals_across_normalized_rows(Network& net) {
  const auto normalized = [&] { return normalize(Norm::Rms, net.input({40, 40}), {1}, 1e-5); };
  net.output(sum(transposed(normalized()), {1}));
  net.output(sum(slice(normalized(), 1, 0, 36), {1}));
  net.output(sum(reshape(normalized(), {20, 80}), {1}));
  const Value x = normalized();
  net.output(x + transposed(sum(x, {1})));
}

void large_maps_of_odd_sizes(Network& net) {
  const Value x = net.input({3, net.size("rows", {1, 41}), 2001});
  net.output(relu(x + net.input({3, 1, 2001})));
  net.output(slice(net.input({4099, 135}), 1, 1, 134) * net.weight({134}));
}

}  // namespace

Cases loop_cases() {
  using enum DType;
  return {
      {"large_maps_of_odd_sizes", kHalf, large_maps_of_odd_sizes},
      {"rows_scaled_by_their_totals", kHalf, rows_scaled_by_their_totals},
      {"every_float_operation", {Float16, Float32, Float64}, every_float_operation},
      {"inverse_and_hyperbolic_functions", {Float16, Float64}, inverse_and_hyperbolic_functions},
      {"sines_of_any_size", kHalf, sines_of_any_size},
      {"tanh_near_zero", kHalf, tanh_near_zero},
      {"infinities_and_nans", kFloats, infinities_and_nans},
      {"extrema_of_negated_integers", {Int32, UInt32}, extrema_of_negated_integers},
      {"every_integer_operation", {Int8, UInt16, Int32, Int64, UInt64}, every_integer_operation},
      {"casts_and_logic", kSingle, casts_and_logic},
      {"views_of_views", {Float16, Float32}, views_of_views},
      {"transpositions", {Float16, Float32}, transpositions},
      {"results_that_are_wanted_transposed", kHalf, results_that_are_wanted_transposed},
      {"constant_outputs", kSingle, constant_outputs},
      {"reductions_along_each_axis", {Float16, Float64}, reductions_along_each_axis},
      {"reductions_that_blocks_share", kSingle, reductions_that_blocks_share},
      {"norms", kFloats, norms},
      {"totals_of_normalized_rows", kSingle, totals_of_normalized_rows},
      {"totals_across_normalized_rows", kSingle, totals_across_normalized_rows},
      {"norm_of_values_far_from_zero", kHalf, norm_of_values_far_from_zero},
      {"norms_of_rows_that_become_one", kSingle, norms_of_rows_that_become_one},
      {"softmax_of_long_rows", kSingle, softmax_of_long_rows},
      {"group_norm_between_convolutions", kHalf, group_norm_between_convolutions},
      {"group_norm_of_large_groups", kHalf, group_norm_of_large_groups},
      {"group_norm_of_any_size", {Float16, Float32}, group_norm_of_any_size},
      {"instance_norm_of_clicks", kHalf, instance_norm_of_clicks},
      {"pools", kHalf, pools},
      {"wide_concat", kSingle, wide_concat},
      {"gathers", kHalf, gathers},
      {"scatters", kHalf, scatters},
      {"outputs_over_their_inputs", kSingle, outputs_over_their_inputs},
      {"dynamic_sizes", kSingle, dynamic_sizes},
      {"sizes_that_may_broadcast", kSingle, sizes_that_may_broadcast},
  };
}

}  // namespace ingot::tests
