#include <cmath>
#include <numbers>

#include "aot/operators.h"
#include "ir/vocabulary/idioms.h"

namespace ingot::aot {
namespace {

/// Rounds once, at the end, however many steps the formula has.
template <Value (*Formula)(Value x, Call& call)>
Value activation(Call& call) {
  const Value x = call.input(0);
  check(is_float(x->type), "it takes floating-point input");
  return cast(Formula(widened(x), call), x->type);
}

/// The formula of input 0, times input 1.
template <Value (*Formula)(Value x, Call& call)>
Value gated(Call& call) {
  const Value gate = call.input(0);
  check(is_float(gate->type), "it takes floating-point input");
  return cast(Formula(widened(gate), call) * widened(call.input(1)), gate->type);
}

Value relu(Call& call) { return activate(Activation::Relu, call.input(0)); }

/// Before opset 7, a list had a slope for each channel, and converted files still have such lists.
/// That is how one is read if it does not fit the last axis.
Value slopes_for(Value x, Value slope) {
  if (slope->rank() != 1 || x->rank() < 3) return broadcast_to(slope, x->shape);
  const Sym& count = slope->dim(0);
  const Sym fits_last = max(equal(count, x->dim(-1)), equal(count, 1));
  if (fits_last == 1 || count != x->dim(1)) return broadcast_to(slope, x->shape);
  if (fits_last == 0) return per_channel(slope, x);
  Graph& graph = *x->graph;
  const Value channel = iota(graph, x->shape, 1);
  return take(slope, 0,
              where(is_zero(size_value(graph, equal(count, x->dim(-1)))), channel,
                    iota(graph, x->shape, x->rank() - 1)));
}

Value prelu(Call& call) {
  const Value x = call.input(0);
  return where(is_negative(x), x * slopes_for(x, call.input(1)), x);
}

Value leaky_relu(Value x, Call& call) {
  return activate(Activation::LeakyRelu, x, call.real("alpha", 0.01));
}

Value elu(Value x, Call& call) { return activate(Activation::Elu, x, call.real("alpha", 1)); }

Value celu(Value x, Call& call) {
  const double alpha = call.real("alpha", 1);
  return where(is_negative(x), unary(Opcode::Expm1, x * (1 / alpha)) * alpha, x);
}

Value selu(Value x, Call& call) {
  return activate(Activation::Elu, x, call.real("alpha", 1.67326319)) *
         call.real("gamma", 1.05070102);
}

Value hard_sigmoid(Value x, Call& call) {
  return activate(Activation::HardSigmoid, x, call.real("alpha", 0.2), call.real("beta", 0.5));
}

Value hard_swish(Value x, Call& /*call*/) { return x * clamp(x * (1.0 / 6) + 0.5, 0, 1); }

Value softplus(Value x, Call& /*call*/) { return activate(Activation::Softplus, x); }

Value softsign(Value x, Call& /*call*/) { return activate(Activation::Softsign, x); }

Value swish(Value x, Call& call) { return x * unary(Opcode::Sigmoid, x * call.real("alpha", 1)); }

Value thresholded_relu(Value x, Call& call) {
  return activate(Activation::ThresholdedRelu, x, call.real("alpha", 1));
}

Value shrink(Call& call) {
  const Value x = as_real(call.input(0));
  const Value threshold = scalar_like(x, call.real("lambd", 0.5));
  const double bias = call.real("bias", 0);
  return cast(where(less(x, -threshold), x + bias, or_zero(less(threshold, x), x - bias)),
              call.input(0)->type);
}

Value mish(Value x, Call& /*call*/) {
  return x * unary(Opcode::Tanh, activate(Activation::Softplus, x));
}

Value gelu(Value x, Call& call) {
  if (call.choice("approximate", {"none", "tanh"}) == "none") {
    return x * 0.5 * (unary(Opcode::Erf, x * (1 / std::numbers::sqrt2)) + 1);
  }
  // (tanh(y) + 1) / 2 is the sigmoid of 2y, which is quicker and does not cancel.
  return x * unary(Opcode::Sigmoid, (x + x * x * x * 0.044715) * std::sqrt(8 / std::numbers::pi));
}

}  // namespace

Operators activation_operators() {
  return {
      {"Celu", activation<celu>},
      {"Elu", activation<elu>},
      {"GeGLU", gated<gelu>},
      {"Gelu", activation<gelu>},
      {"HardSigmoid", activation<hard_sigmoid>},
      {"HardSwish", activation<hard_swish>},
      {"LeakyRelu", activation<leaky_relu>},
      {"Mish", activation<mish>},
      {"PRelu", prelu},
      {"Relu", relu},
      {"Selu", activation<selu>},
      {"Shrink", shrink},
      {"Softplus", activation<softplus>},
      {"Softsign", activation<softsign>},
      {"SwiGLU", gated<swish>},
      {"Swish", activation<swish>},
      {"ThresholdedRelu", activation<thresholded_relu>},
  };
}

}  // namespace ingot::aot
