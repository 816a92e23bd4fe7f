// The operations that the JIT expands, or that a family of kernels takes whole.
#include <cmath>

#include "ir/passes/raise.h"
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
  const Value x = net.input({2, net.size("n", {1100, 1, 0})});
  net.output(scan(x, 1, {Scan::Kind::LogSumExp}));
}

void top_k_with_ties(Network& net) {
  net.output(sorted_places(net.input({3, 40}, DType::Int32, 9), true, 5));
  net.output(sorted_places(net.input({1, 30, 3}, DType::UInt8, 3)));
  net.output(sorted_places(net.input({2, 7}, DType::Float32, {1.0, NAN, -0.0, 0.0, -HUGE_VAL})));
}

void suppression_of_boxes(Network& net) {
  const Value low = net.input({2, 24, 2});
  const Value scores = net.input({2, 3, 24});
  net.output(net.graph().add({Nms{},
                              DType::Int64,
                              {2, 3, 9},
                              {low, low + 0.9, scores, less(scalar_like(scores, -0.2), scores),
                               scalar_like(scores, 0.3)}}));
}

void fourier_transforms(Network& net) {
  for (const int64_t length : {96, 67}) {
    const Value z = net.input({2, length, 2});
    net.output(net.graph().add({Fft{}, z->type, z->shape, {z}}));
  }
}

void recurrent_layers(Network& net) {
  using enum Activation;
  constexpr int64_t kHidden = 8;
  const auto add = [&](Recurrence op, int64_t directions, int64_t steps) {
    op.alphas = op.betas = std::vector(op.activations.size(), 0.4);
    const int64_t width = kHidden * op.gate_count();
    Values inputs{net.input({directions, steps, 3, width}),
                  net.weight({directions, kHidden, width}, kHidden),
                  net.weight({directions, 1, width}), net.weight({directions, 1, 3 * kHidden}),
                  net.input({3}, DType::Int64, {steps, int64_t{0}, steps - 1})};
    for (int64_t i = 0; i < op.state_count(); ++i)
      inputs.push_back(net.input({directions, 3, kHidden}));
    net.output(net.graph().add(
        {op, net.type(), {steps + op.state_count(), directions, 3, kHidden}, inputs}));
  };
  add({Recurrence::Cell::Lstm, true, false, 1.5, {Sigmoid, Tanh, Tanh, HardSigmoid, Softsign, Elu}},
      2, 6);
  add({Recurrence::Cell::Gru, true, false, INFINITY, {Sigmoid, ScaledTanh}}, 1, 2);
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
      {"top_k_with_ties", kSingle, top_k_with_ties},
      {"suppression_of_boxes", kSingle, suppression_of_boxes},
      {"fourier_transforms", kSingle, fourier_transforms},
      {"recurrent_layers", kSingle, recurrent_layers},
      {"samples_beyond_each_border", kSingle, samples_beyond_each_border},
      {"attention_in_a_window_with_grouped_heads", kHalf, attention_in_a_window_with_grouped_heads},
      {"attention_with_a_soft_cap", kHalf, attention_with_a_soft_cap},
  };
}

}  // namespace ingot::tests
