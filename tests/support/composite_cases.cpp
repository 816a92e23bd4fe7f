// The operations that the JIT expands, or that a family of kernels takes whole.
#include <cmath>

#include "ir/passes/raise.h"
#include "ir/vocabulary/flow.h"
#include "ir/vocabulary/idioms.h"
#include "tests/support/cases.h"

namespace ingot::tests {
namespace {

void scans_of_long_rows(Network& net) {
  const Sym rows = net.size("rows", {3, 1});
  net.output(scan(net.input({rows, 1500}), 1));
  net.output(scan(net.input({200, 2}, DType::Int64), 0, {.is_exclusive = true}) + 1);
  net.output(scan(net.input({130}) * 0.1 + 1, 0, {Scan::Kind::Product}));
}

void scans_of_any_length(Network& net) {
  const Value x = net.input({2, net.size("n", {4500, 1, 0, 1100})});
  net.output(scan(x, 1, {Scan::Kind::LogSumExp}));
}

/// More chunks than one level of the tree of their totals holds.
void scans_of_many_chunks(Network& net) {
  const Value x = net.input({net.size("n", {70'000})}, DType::Int32, 9);
  net.output(scan(x, 0));
}

void compactions(Network& net) {
  const Value x = net.input({net.size("n", {5000, 0, 40})});
  net.output(places_of_true(less(x, scalar_like(x, -0.5))));
  net.output(places_of_true(less(x, scalar_like(x, -2))));
}

void top_k_with_ties(Network& net) {
  net.output(sorted_places(net.input({3, 40}, DType::Int32, 9) - 4, true, 5));
  net.output(sorted_places(net.input({1, 30, 3}, DType::UInt8, 3)));
  net.output(sorted_places(net.input({2, 7}, DType::Float32, {1.0, NAN, -0.0, 0.0, -HUGE_VAL})));
  net.output(sorted_places(net.input({70, 3}, DType::Int64, 3) - 1, true));
}

void top_k_of_long_rows(Network& net) {
  net.output(sorted_places(net.input({2, 9000}), true, 20));
  net.output(sorted_places(net.input({1, 700})));
}

void sorts_of_any_length(Network& net) {
  const Sym length = net.size("n", {9000, 0, 1, 300, 40});
  const Value x = net.input({1, length}, DType::Int16, 500);
  net.output(sorted_places(x));
  net.output(sorted_places(x, true, min(length, 1500)));
}

Value suppressed(Value low, double size, Value scores, double least_score, const Sym& most) {
  return low->graph->add({Nms{},
                          DType::Int64,
                          {scores->dim(0), scores->dim(1), most},
                          {low, low + size, scores, less(scalar_like(scores, least_score), scores),
                           scalar_like(scores, 0.3)}});
}

void suppression_of_boxes(Network& net) {
  const Value scores = cast(net.input({2, 3, 24}, DType::Int32, 5), DType::Float32);
  net.output(suppressed(net.input({2, 24, 2}), 0.9, scores, 0, 9));
}

/// Classes end for lack of boxes, of eligible ones, and of room.
void suppression_of_many_boxes(Network& net) {
  const Sym count = net.size("n", {0, 3, 540});
  const Value low = net.input({1, count, 2});
  const Value scores = net.input({1, 2, count});
  net.output(suppressed(low, 0.1, scores, -2, count));
  net.output(suppressed(low, 0.1, scores, -0.2, 220));
  net.output(suppressed(low, 0.1, scores, 2, 4));
}

Value transformed_rows(Value z) { return z->graph->add({Fft{}, z->type, z->shape, {z}}); }

void fourier_transforms(Network& net) {
  for (const int64_t length : {96, 67, 1, 7 * 13 * 5})
    net.output(transformed_rows(net.input({3, length, 2})));
  const Value z = transformed_rows(move_axis(net.input({20, 9, 2}), 0, 1));
  net.output(part_of(z, 0) * part_of(z, 0) + part_of(z, 1) * part_of(z, 1));
}

/// One of a prime length is a filter too.
void fourier_filters(Network& net) {
  for (const int64_t length : {6, 60}) {
    const Value z = net.input({3, length, 2});
    net.output(net.graph().add({Fft{}, z->type, z->shape, {z, net.input({1, length, 2})}}));
  }
  net.output(transformed_rows(net.input({net.size("rows", {2, 5}), 211, 2})));
}

void fourier_transforms_of_any_length(Network& net) {
  net.output(transformed_rows(net.input({2, net.size("n", {37, 1, 0, 300, 12}), 2})));
}

void a_fourier_transform_too_long_for_a_block(Network& net) {
  net.output(transformed_rows(net.input({1, 4800, 2})));
}

/// The other bins of a constant signal are a billionth of the first.
void fourier_transforms_of_quiet_bins(Network& net) {
  const Value ripple = cast(net.input({5, 20, 2}), DType::Float64) * 1e-9;
  net.output(cast(slice(transformed_rows(ripple + 1), 1, 1, 19) * 1e9, DType::Float32) * 0.01 + 1);
}

void recurrent_layers(Network& net) {
  using enum Activation;
  using enum Recurrence::Cell;
  const auto add = [&](const Recurrence& op, int64_t directions, int64_t steps) {
    const Value lengths = net.input({3}, DType::Int64, {steps, int64_t{0}, steps - 1});
    net.output(recurrent(net, op, {directions, 3, 7}, steps, lengths));
  };
  add({Lstm, true, false, 1.5, {Sigmoid, Tanh, Tanh, HardSigmoid, Softsign, Elu}}, 2, 6);
  add({Gru, true, false, INFINITY, {Sigmoid, ScaledTanh}}, 1, 2);
  add({Gru, true, false, INFINITY, {Sigmoid, Tanh, Sigmoid, LeakyRelu}}, 2, 5);
  add({Simple, false, false, INFINITY, {Softplus}}, 1, 5);
}

void recurrent_layers_with_the_usual_functions(Network& net) {
  using enum Activation;
  using enum Recurrence::Cell;
  const Value lengths =
      net.input({6}, DType::Int64, {int64_t{5}, int64_t{0}, int64_t{3}, int64_t{1}});
  const auto add = [&](const Recurrence& op, int64_t directions, int64_t hidden) {
    net.output(recurrent(net, op, {directions, 6, hidden}, 5, lengths));
  };
  add({Lstm, true, false, 1.5, {Sigmoid, Tanh, Tanh, Sigmoid, Tanh, Tanh}}, 2, 20);
  add({Lstm, false, true, INFINITY, {Sigmoid, Tanh, Relu}}, 1, 7);
  add({Gru, true, false, INFINITY, {Sigmoid, Tanh}}, 1, 18);
  add({Simple, true, false, INFINITY, {Relu, Relu}}, 2, 16);
  add({Simple, false, false, INFINITY, {Tanh}}, 1, 33);
}

void recurrent_layers_of_any_size(Network& net) {
  using enum Activation;
  const Sym steps = net.size("steps", {3, 0, 4});
  const Sym batch = net.size("batch", {1, 2, 11});
  const Value lengths = broadcast_to(size_value(net.graph(), steps), {batch});
  const Value y = recurrent(net, {Recurrence::Cell::Gru, false, true, INFINITY, {Sigmoid, Tanh}},
                            {1, batch, 130}, steps, lengths);
  net.output(move_axis(slice(y, 0, 0, steps), 0, 2) * 2);
  net.output(row_of(y, steps));
}

void samples_beyond_each_border(Network& net) {
  using enum Sample::Filter;
  using enum Sample::Border;
  const Value x = net.input({2, 5, 4});
  const Values positions{iota(net.graph(), {2, 30}, 0), net.input({30}) * 12,
                         net.input({2, 30}) * 9};
  for (const Sample op :
       {Sample{Linear, Zeros}, {Cubic, Edge}, {Nearest, MirrorOnEdge}, {Linear, MirrorPastEdge}})
    net.output(sample(x, positions, op));
}

void samples_of_many_channels(Network& net) {
  const Sym channels = net.size("channels", {11, 3});
  const Value x = move_axis(net.input({2, 6, 5, channels}), 3, 1);
  const Shape shape{2, channels, 9};
  const Values positions{net.input({2, 1, 1}, DType::Int64, 2), iota(net.graph(), shape, 1),
                         net.input({2, 1, 9}) * 7, net.input({2, 1, 9}) * 6};
  net.output(sample(x, positions, {}) + net.input(shape));
}

/// Some boxes are upside down, some lie partly outside, and some are far larger than the image.
void regions_of_any_size(Network& net) {
  const Sym count = net.size("regions", {14, 0, 3});
  const Value images = net.input({count}, DType::Int64, 2);
  const Value reach = net.input({count, 1}, DType::Float32, {2.0, 4.0, 1.0, 9.0, 64.0});
  // In eighths, so that no sample is within a rounding of the image's border.
  const Value grids =
      unary(Opcode::Round, (widened(net.input({count, 4})) + 0.7) * reach * 8) * 0.125 + 0.011;
  const auto add = [&](Value x, const RoiAlign& op) {
    net.output(net.graph().add({op, x->type, {count, x->dim(1), 2, 3}, {x, images, grids}}) + 1);
  };
  const Value planes = net.input({2, 11, 6, 7});
  const Value pixels = move_axis(net.input({2, 5, 4, 16}), 3, 1);
  add(planes, {0, false});
  add(planes, {3, true});
  add(pixels, {2, false});
  add(pixels, {0, true});
}

/// Its structure is raised from how an exporter would spell it.
void attention_in_a_window_with_grouped_heads(Network& net) {
  const Sym keys = net.size("keys", {90, 20});
  const Value query = iota(net.graph(), {20, keys}, 0) + size_value(net.graph(), keys - 20);
  const Value key = iota(net.graph(), {20, keys}, 1);
  const Value valid =
      net.input({2, 1, 1, 1}, DType::Int64, std::vector<Scalar>{int64_t{15}, int64_t{85}});
  const Value sees = both(both(at_most(key, query), less(query - 9, key)), less(key, valid));
  const Value bias = net.input({20, keys});
  const auto shared = [&] { return repeat_each(net.input({2, 2, keys, 32}), 1, 3); };
  net.output(attention(net.input({2, 6, 20, 32}), shared(), shared(),
                       where(sees, bias, scalar_like(bias, -INFINITY)), {0.2, true}));
  net.graph() = raise_attention_structure(net.graph());
}

void attention_with_a_soft_cap(Network& net) {
  net.output(attention(net.input({2, 9, 16}), net.input({2, 33, 16}), net.input({2, 33, 16}),
                       net.input({9, 33}), {.scale = 2, .cap = 1.5}));
}

}  // namespace

Cases composite_cases() {
  return {
      {"scans_of_long_rows", kSingle, scans_of_long_rows},
      {"scans_of_any_length", kSingle, scans_of_any_length},
      {"scans_of_many_chunks", kSingle, scans_of_many_chunks},
      {"compactions", kSingle, compactions},
      {"top_k_with_ties", kSingle, top_k_with_ties},
      {"top_k_of_long_rows", {DType::Float16, DType::Float32}, top_k_of_long_rows},
      {"sorts_of_any_length", kSingle, sorts_of_any_length},
      {"suppression_of_boxes", kSingle, suppression_of_boxes},
      {"suppression_of_many_boxes", kSingle, suppression_of_many_boxes},
      {"fourier_transforms", kSingle, fourier_transforms},
      {"fourier_filters", kSingle, fourier_filters},
      {"fourier_transforms_of_any_length", kSingle, fourier_transforms_of_any_length},
      {"a_fourier_transform_too_long_for_a_block", kSingle,
       a_fourier_transform_too_long_for_a_block},
      {"fourier_transforms_of_quiet_bins", kSingle, fourier_transforms_of_quiet_bins},
      {"recurrent_layers", kSingle, recurrent_layers},
      {"recurrent_layers_with_the_usual_functions",
       {DType::Float32, DType::Float16},
       recurrent_layers_with_the_usual_functions},
      {"recurrent_layers_of_any_size", kSingle, recurrent_layers_of_any_size},
      {"samples_beyond_each_border", kSingle, samples_beyond_each_border},
      {"samples_of_many_channels", kSingle, samples_of_many_channels},
      {"regions_of_any_size", kSingle, regions_of_any_size},
      {"attention_in_a_window_with_grouped_heads", kHalf, attention_in_a_window_with_grouped_heads},
      {"attention_with_a_soft_cap", kHalf, attention_with_a_soft_cap},
  };
}

}  // namespace ingot::tests
