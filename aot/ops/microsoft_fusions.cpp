// What ONNX Runtime's optimizers write for a few standard operators in a row. They are spelled out
// again here, and the JIT fuses them in its own way.
#include "aot/operators.h"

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

Value multiply_and_fast_gelu(Call& call) {
  const Value y = multiply_like_numpy(call.input(0), call.input(1));
  return call.lower_as("Gelu", {plus(y, call.optional_input(2))}, {{"approximate", "tanh"}});
}

Value add_bias_and_skip(Call& call) {
  return plus(plus(call.input(0), call.input(1)), call.input(2));
}

/// The bias has rows that each serve several in a row, or else that repeat as a whole.
Value biased_softmax(Call& call) {
  const Value x = call.input(0);
  const int64_t axis = checked_axis(call.integer("axis", 1), x->rank());
  const Sym width = product(part(x->shape, axis, x->rank()));
  const Sym given = product(call.input(1)->shape) / max(width, 1);
  const Sym repeats = product(part(x->shape, 0, axis)) / max(given, 1);
  const bool is_inner = call.flag("is_inner_broadcast");
  const Value bias = unsqueeze(reshape(call.input(1), {given, width}), is_inner ? 1 : 0);
  const Shape rows = is_inner ? Shape{given, repeats, width} : Shape{repeats, given, width};
  return reshape(normalize(Norm::Softmax, reshape(x, rows) + bias, {2}), x->shape);
}

Value keep_triangle(Call& call) { return call.hand_on("Trilu", call.inputs_up_to(2))[0]; }

/// From one of its providers to another.
Value copy_between_devices(Call& call) { return call.input(0); }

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

/// Of an image whose channels are at this axis, as are those of the result and of what is added.
Value convolve_and_activate(Call& call, Value weights, int64_t channels) {
  check(call.input(0)->rank() > 2, "the image needs at least 3 dimensions");
  const Value x = move_axis(call.input(0), channels, 1);
  const Reals parameters =
      call.has("activation_params") ? call.attribute<Reals>("activation_params") : Reals();
  call.ignore("activation");
  const Value y = call.hand_on("Conv", {x, weights, call.optional_input(2)})[0];
  return activated(call, plus(move_axis(y, 1, channels), call.optional_input(3)), parameters);
}

int64_t last_of(Value x) { return checked_axis(-1, x->rank()); }

Value fused_convolve(Call& call) { return convolve_and_activate(call, call.input(1), 1); }

Value fused_convolve_channels_last(Call& call) {
  return convolve_and_activate(call, call.input(1), last_of(call.input(0)));
}

/// Its weights have their channels last too.
Value convolve_channels_last(Call& call) {
  const Value weights = call.input(1);
  check(weights->rank() > 2, "the weight needs at least 3 dimensions");
  return convolve_and_activate(call, move_axis(weights, last_of(weights), 1),
                               last_of(call.input(0)));
}

Value max_pool_channels_last(Call& call) {
  const Value x = call.input(0);
  check(x->rank() > 2, "the image needs at least 3 dimensions");
  return move_axis(call.hand_on("MaxPool", {move_axis(x, last_of(x), 1)})[0], 1, last_of(x));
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
      {"MemcpyFromHost", copy_between_devices},
      {"MemcpyToHost", copy_between_devices},
      {"com.microsoft.BiasAdd", add_bias_and_skip},
      {"com.microsoft.BiasGelu", biased_gelu},
      {"com.microsoft.BiasSoftmax", biased_softmax},
      {"com.microsoft.BiasSplitGelu", split_gelu},
      {"com.microsoft.EmbedLayerNormalization", embed_and_normalize},
      {"com.microsoft.FastGelu", fast_gelu},
      {"com.microsoft.FusedConv", fused_convolve},
      {"com.microsoft.FusedGemm", fused_gemm},
      {"com.microsoft.FusedMatMul", fused_multiply},
      {"com.microsoft.Gelu", plain_gelu},
      {"com.microsoft.GemmFastGelu", multiply_and_fast_gelu},
      {"com.microsoft.GroupNorm", normalize_groups},
      {"com.microsoft.NhwcConv", convolve_channels_last},
      {"com.microsoft.NhwcFusedConv", fused_convolve_channels_last},
      {"com.microsoft.NhwcMaxPool", max_pool_channels_last},
      {"com.microsoft.QuickGelu", quick_gelu},
      {"com.microsoft.SkipGroupNorm", normalize_groups_of_sum},
      {"com.microsoft.SkipLayerNormalization", normalize_sum<Norm::Standard>},
      {"com.microsoft.SkipSimplifiedLayerNormalization", normalize_sum<Norm::Rms>},
      {"com.microsoft.TransposeMatMul", fused_multiply},
      {"com.microsoft.Trilu", keep_triangle},
  };
}

}  // namespace ingot::aot
