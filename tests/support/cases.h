// The networks that every device must get right, and that every target's compiler must take.
#pragma once

#include <numbers>
#include <ostream>

#include "tests/support/network.h"

namespace ingot::tests {

struct Case {
  std::string name;
  std::vector<DType> types;
  void (*build)(Network& net);
};

inline std::ostream& operator<<(std::ostream& out, const Case& example) {
  return out << example.name;
}

using Cases = std::vector<Case>;

Cases loop_cases();
Cases product_cases();
Cases attention_cases();
Cases quantized_cases();
Cases narrow_cases();
Cases composite_cases();

inline const std::vector<DType> kHalf{DType::Float16};
inline const std::vector<DType> kSingle{DType::Float32};
inline const std::vector<DType> kFloats{DType::Float16, DType::BFloat16, DType::Float32};

inline Cases all_cases() {
  Cases all;
  for (const auto list :
       {loop_cases, product_cases, attention_cases, quantized_cases, narrow_cases, composite_cases})
    all = concatenated(std::move(all), list());
  return all;
}

// Layers that cases share.

inline Value linear(Network& net, Value x, int64_t columns) {
  const int64_t depth = x->dim(-1).constant();
  return matmul(x, net.weight({depth, columns}, depth)) + net.weight({columns}, 4);
}

inline Value relu(Value x) { return maximum(x, scalar_like(x, 0)); }
inline Value gelu(Value x) {
  return x * 0.5 * (unary(Opcode::Erf, x / scalar_like(x, std::numbers::sqrt2)) + 1);
}
inline Value silu(Value x) { return x * unary(Opcode::Sigmoid, x); }

inline Value half_of(Value x, int64_t which) {
  const Sym size = x->dim(-1) / 2;
  return slice(x, x->rank() - 1, size * which, size);
}

/// Pads each dimension after the channels by `margin`.
inline Value with_margin(Value x, int64_t margin, double fill = 0) {
  const Syms margins = concatenated({0, 0}, Syms(x->rank() - 2, margin));
  return pad(x, margins, margins, scalar_like(x, fill));
}

struct Filter {
  int64_t channels = 8;
  int64_t size = 3;
  int64_t stride = 1;
  int64_t groups = 1;
  int64_t dilation = 1;
};

inline Value convolved(Network& net, Value x, const Filter& filter) {
  const size_t count = x->rank() - 2;
  const Ints shape = concatenated({filter.channels, x->dim(1).constant() / filter.groups},
                                  Ints(count, filter.size));
  const Value y = conv(with_margin(x, filter.size / 2 * filter.dilation),
                       net.weight(shape, element_count(shape) / shape[0]),
                       {Ints(count, filter.stride), Ints(count, filter.dilation), filter.groups});
  return y + net.weight(concatenated({filter.channels}, Ints(count, 1)), 4);
}

/// `states` is [directions, batch, hidden].
inline Value recurrent(Network& net, Recurrence op, const Shape& states, const Sym& steps,
                       Value lengths) {
  op.alphas = op.betas = std::vector(op.activations.size(), 0.4);
  const int64_t directions = states[0].constant();
  const int64_t hidden = states[2].constant();
  const int64_t width = hidden * op.gate_count();
  Values inputs{widened(net.input({directions, steps, states[1], width})),
                net.weight({directions, hidden, width}, hidden),
                widened(net.weight({directions, 1, width})),
                widened(net.weight({directions, 1, 3 * hidden})), lengths};
  for (int64_t i = 0; i < op.state_count(); ++i) inputs.push_back(widened(net.input(states)));
  return net.graph().add(
      {op, DType::Float32, concatenated({steps + op.state_count()}, states), inputs});
}

}  // namespace ingot::tests
