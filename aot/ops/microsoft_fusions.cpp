// What ONNX Runtime's optimizers write for a few standard operators in a row. They are spelled out
// again here, and the JIT fuses them in its own way.
#include "aot/operators.h"
#include "aot/ops/windows.h"

namespace ingot::aot {
namespace {

/// `bias` may be null.
Value plus(Value x, Value bias) {
  return bias ? x + broadcast_to(cast(bias, x->type), x->shape) : x;
}

Value plain_gelu(Call& call) { return call.lower_as("Gelu", {call.input(0)}, {}); }

Value biased_gelu(Call& call) {
  return call.lower_as("Gelu", {plus(call.input(0), call.input(1))}, {});
}

Value fast_gelu(Call& call) {
  return call.lower_as("Gelu", {plus(call.input(0), call.optional_input(1))},
                       {{"approximate", "tanh"}});
}

Value quick_gelu(Call& call) {
  return call.lower_as("Swish", {call.input(0)}, {{"alpha", call.real("alpha", 1.702F)}});
}

Value split_gelu(Call& call) {
  const Value x = plus(call.input(0), call.input(1));
  const Values halves = split_along(x, checked_axis(-1, x->rank()), Syms(2, x->dim(-1) / 2));
  return call.lower_as("GeGLU", {halves[1], halves[0]}, {});
}

/// `bias` may be null.
Value normalize_rows(Call& call, Norm kind, Value x, Value scale, Value bias) {
  const Value y = normalize(kind, x, {checked_axis(-1, x->rank())}, call.real("epsilon", 1e-12F));
  return plus(y * broadcast_to(cast(scale, x->type), x->shape), bias);
}

template <Norm Kind>
Values normalize_sum(Call& call) {
  constexpr bool kIsStandard = Kind == Norm::Standard;
  const Value x =
      plus(plus(call.input(0), call.input(1)), call.optional_input(kIsStandard ? 4 : 3));
  const Value y =
      normalize_rows(call, Kind, x, call.input(2), kIsStandard ? call.optional_input(3) : Value());
  const Ints last{x->rank() - 1};
  const Value wide = cast(x, DType::Float32);
  const Value centre =
      mean(kIsStandard ? wide : broadcast_to(scalar_like(wide, 0), x->shape), last);
  const Value variance = mean((wide - centre) * (wide - centre), last);
  return {y, centre, 1 / unary(Opcode::Sqrt, variance + call.real("epsilon", 1e-12F)), x};
}

Values embed_and_normalize(Call& call) {
  const Value ids = call.input(0);
  check(ids->rank() == 2, "the ids need 2 dimensions");
  const Value places = call.has_input(8) ? call.input(8) : iota(call.graph(), {ids->dim(1)}, 0);
  Value x = plus(take(call.input(2), 0, ids), take(call.input(3), 0, places));
  check(call.has_input(1) == call.has_input(4),
        "it takes segments' ids and their table, or neither");
  if (call.has_input(1)) x = plus(x, take(call.input(4), 0, call.input(1)));
  call.ignore("mask_index_type");  // It says whether anything reads the lengths.
  const Value mask = call.has_input(7) ? with_shape(call.input(7), ids->shape)
                                       : broadcast_to(scalar_like(ids, 0), ids->shape);
  const Value lengths =
      without_axes(sum(cast(equal(mask, scalar_like(mask, 1)), DType::Int32), {1}), {1});
  return {normalize_rows(call, Norm::Standard, x, call.input(5), call.input(6)), lengths, x};
}

Value normalize_groups_of(Call& call, Value x) {
  check(x->rank() == 4, "it needs 4 dimensions");
  const int64_t channels = call.flag("channels_last", true) ? 3 : 1;
  const Value y = call.lower_as(
      "GroupNormalization",
      {move_axis(x, channels, 1), cast(call.input(1), x->type), cast(call.input(2), x->type)},
      {{"num_groups", call.attribute<int64_t>("groups")},
       {"epsilon", call.real("epsilon", 1e-5F)}});
  return move_axis(call.flag("activation") ? call.lower_as("Swish", {y}, {}) : y, 1, channels);
}

Value normalize_groups(Call& call) { return normalize_groups_of(call, call.input(0)); }

Values normalize_groups_of_sum(Call& call) {
  call.only("channels_last", 1);
  const Value skip = call.input(3);
  const Value x =
      plus(plus(call.input(0), skip->rank() == 2 ? with_axes_as(skip, 1, 0, {1, 1}) : skip),
           call.optional_input(4));
  return {normalize_groups_of(call, x), x};
}

/// Each activation takes as many of the parameters as it has.
Value activated(Call& call, Value x, const Reals& parameters) {
  const std::string name =
      call.choice("activation", {"", "Clip", "Elu", "HardSigmoid", "HardSwish", "LeakyRelu", "Relu",
                                 "Sigmoid", "Softplus", "Softsign", "Tanh", "ThresholdedRelu"});
  const bool has_two = name == "Clip" || name == "HardSigmoid";
  const bool has_one = name == "Elu" || name == "LeakyRelu" || name == "ThresholdedRelu";
  check(std::ssize(parameters) >= 2 * has_two + has_one, "{} lacks a parameter", name);
  if (name == "Clip") return clamp(x, parameters[0], parameters[1]);
  Attributes attributes;
  if (has_one || has_two) attributes["alpha"] = parameters[0];
  if (has_two) attributes["beta"] = parameters[1];
  return name.empty() ? x : call.lower_as(name, {x}, attributes);
}

Value fused_convolve(Call& call) {
  Value y = convolve_as_told(call, call.input(0), call.input(1));
  if (const Value bias = call.optional_input(2)) y = y + per_channel(bias, y);
  return activated(
      call, plus(y, call.optional_input(3)),
      call.has("activation_params") ? call.attribute<Reals>("activation_params") : Reals());
}

Value fused_gemm(Call& call) {
  const Value y = call.lower_as("Gemm", {call.input(0), call.input(1), call.optional_input(2)},
                                {{"transA", call.integer("transA", 0)},
                                 {"transB", call.integer("transB", 0)},
                                 {"alpha", call.real("alpha", 1)},
                                 {"beta", call.real("beta", 1)}});
  Reals parameters;
  for (const char* name : {"activation_alpha", "activation_beta"}) {
    if (!call.has(name)) break;
    parameters.push_back(call.attribute<double>(name));
  }
  return activated(call, y, parameters);
}

Value fused_multiply(Call& call) {
  const auto operand = [&](size_t index, const std::string& letter) {
    Value x = call.input(index);
    if (call.flag("transBatch" + letter)) x = move_axis(x, 0, checked_axis(-2, x->rank()));
    return call.flag("trans" + letter) && x->rank() > 1 ? transposed(x) : x;
  };
  const Value a = operand(0, "A");
  const Value y = multiply_like_numpy(a, operand(1, "B"));
  const double alpha = call.real("alpha", 1);
  return alpha == 1 ? y : cast(widened(y) * alpha, y->type);
}

}  // namespace

Operators microsoft_fusion_operators() {
  return {
      {"com.microsoft.BiasGelu", biased_gelu},
      {"com.microsoft.BiasSplitGelu", split_gelu},
      {"com.microsoft.EmbedLayerNormalization", embed_and_normalize},
      {"com.microsoft.FastGelu", fast_gelu},
      {"com.microsoft.FusedConv", fused_convolve},
      {"com.microsoft.FusedGemm", fused_gemm},
      {"com.microsoft.FusedMatMul", fused_multiply},
      {"com.microsoft.Gelu", plain_gelu},
      {"com.microsoft.GroupNorm", normalize_groups},
      {"com.microsoft.QuickGelu", quick_gelu},
      {"com.microsoft.SkipGroupNorm", normalize_groups_of_sum},
      {"com.microsoft.SkipLayerNormalization", normalize_sum<Norm::Standard>},
      {"com.microsoft.SkipSimplifiedLayerNormalization", normalize_sum<Norm::Rms>},
  };
}

}  // namespace ingot::aot
