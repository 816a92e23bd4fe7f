// What ONNX Runtime's quantizer and optimizer write for an operator on codes of 8 bits. Each is the
// standard operator between a dequantization and a quantization, and the JIT multiplies the codes.
#include "aot/operators.h"
#include "aot/ops/quantization.h"

namespace ingot::aot {
namespace {

/// The codes in input `index`, whose scale and zero point follow it.
Quantized operand_at(Call& call, size_t index) {
  return {call.input(index), call.input(index + 1), call.zero_points(index + 2)};
}

Value real_at(Call& call, size_t index) { return dequantized(operand_at(call, index)); }

/// By the scale in input `index` and the zero point after it. Without one, as codes like `like`.
Value quantized_by(Call& call, Value y, size_t index, Value like) {
  const Value zero = call.has_input(index + 1) ? call.input(index + 1) : scalar_like(like, 0);
  return call.lower_as("QuantizeLinear", {y, call.input(index), zero}, {});
}

std::string without_qlinear(const Call& call) {
  return call.layer().op.substr(std::string_view("QLinear").size());
}

Value qlinear_unary(Call& call) {
  const Value y = call.hand_on(without_qlinear(call), {real_at(call, 0)})[0];
  return quantized_by(call, y, 3, call.input(0));
}

Value qlinear_binary(Call& call) {
  const Value y = call.hand_on(without_qlinear(call), {real_at(call, 0), real_at(call, 3)})[0];
  return quantized_by(call, y, 6, call.input(0));
}

Value qlinear_pool(Call& call) {
  const Value x = real_at(call, 0);
  const int64_t channels = checked_axis(call.flag("channels_last") ? -1 : 1, x->rank());
  const Value y = call.hand_on(without_qlinear(call), {move_axis(x, channels, 1)})[0];
  return quantized_by(call, move_axis(y, 1, channels), 3, call.input(0));
}

Value qlinear_softmax(Call& call) {
  const Value x = real_at(call, 0);
  const int64_t axis = checked_axis(call.integer("axis", -1), x->rank());
  const bool takes_the_rest = call.attribute<int64_t>("opset") < 13;
  const Value y =
      normalize(Norm::Softmax, x, count_up(axis, takes_the_rest ? x->rank() : axis + 1));
  return quantized_by(call, y, 3, call.input(0));
}

Value qlinear_concat(Call& call) {
  Values parts{real_at(call, 2)};
  for (size_t i = 5; call.has_input(i); i += 3) parts.push_back(real_at(call, i));
  return quantized_by(call, call.hand_on("Concat", parts)[0], 0, call.input(2));
}

Value qlinear_where(Call& call) {
  const Value y = call.hand_on("Where", {call.input(0), real_at(call, 1), real_at(call, 4)})[0];
  return quantized_by(call, y, 7, call.input(1));
}

Value qlinear_convolve(Call& call) {
  Values inputs = call.inputs_up_to(9);
  const int64_t channels = checked_axis(call.flag("channels_last") ? -1 : 1, call.input(0)->rank());
  inputs[0] = move_axis(inputs[0], channels, 1);
  return move_axis(call.hand_on("QLinearConv", inputs)[0], 1, channels);
}

/// Its bias counts in steps of the sums. Without a scale for it, the result stays real.
Value qlinear_gemm(Call& call) {
  const auto matrix = [&](size_t index, const std::string& flag) {
    Quantized x = operand_at(call, index);
    check(x.codes->rank() == 2, "input {} must have two dimensions", index);
    if (call.flag(flag)) x.codes = transposed(x.codes);
    return x;
  };
  const Quantized a = matrix(0, "transA");
  const Quantized b = matrix(3, "transB");
  Value sums = integer_product(a, b);
  if (const Value bias = call.optional_input(6)) sums = sums + broadcast_to(bias, sums->shape);
  const Value y = scaled_sums(sums, a, b) * call.real("alpha", 1);
  return call.has_input(7) ? quantized_by(call, y, 7, a.codes) : y;
}

/// `bias` may be null.
Value real_product(const Quantized& a, const Quantized& b, Value bias) {
  const Value y = scaled_sums(integer_product(a, b), a, b);
  return bias ? y + broadcast_to(bias, y->shape) : y;
}

Value multiply_to_reals(Call& call) {
  return real_product({call.input(0), call.input(2), call.optional_input(4)},
                      {call.input(1), call.input(3), call.zero_points(5)}, call.optional_input(6));
}

Value quantize_and_multiply(Call& call) {
  return real_product(quantized_to_fit(call.input(0)), operand_at(call, 1), call.optional_input(4));
}

Values embed_quantized(Call& call) {
  Values inputs = call.inputs_up_to(8);
  for (size_t i = 2; i < 7; ++i) {
    if (inputs[i])
      inputs[i] = dequantized({inputs[i], call.input(i + 6), call.zero_points(i + 11)});
  }
  return call.hand_on("com.microsoft.EmbedLayerNormalization", inputs);
}

/// ONNX Runtime also rounds the hidden state to 8 bits at each step, over as many sequences as one
/// of its threads has. Here it stays real, so that all steps are one kernel.
Values quantize_and_recur(Call& call) {
  const auto weights = [&](size_t index, size_t scale) {
    check(call.input(index)->rank() == 3, "input {} needs 3 dimensions", index);
    const auto by_row = [](Value x) { return x && x->rank() > 0 ? placed_at(x, 0, 3) : x; };
    return dequantized({transposed(call.input(index)), by_row(call.input(scale)),
                        by_row(call.zero_points(scale + 1))});
  };
  Values inputs = call.inputs_up_to(8);
  inputs[0] = dequantized(quantized_to_fit(call.input(0)));
  inputs[1] = weights(1, 8);
  inputs[2] = weights(2, 10);
  return call.hand_on("LSTM", inputs);
}

/// These differ from the standard ones only in being older than their types of 16 and 4 bits.
Values as_standard(Call& call) { return call.hand_on(call.layer().op, call.inputs_up_to(3)); }

}  // namespace

Operators microsoft_quantized_operators() {
  return {
      {"com.microsoft.DequantizeLinear", as_standard},
      {"com.microsoft.DynamicQuantizeLSTM", quantize_and_recur, "The hidden state is not rounded"},
      {"com.microsoft.DynamicQuantizeMatMul", quantize_and_multiply},
      {"com.microsoft.MatMulIntegerToFloat", multiply_to_reals},
      {"com.microsoft.QEmbedLayerNormalization", embed_quantized},
      {"com.microsoft.QGemm", qlinear_gemm},
      {"com.microsoft.QLinearAdd", qlinear_binary},
      {"com.microsoft.QLinearAveragePool", qlinear_pool},
      {"com.microsoft.QLinearConcat", qlinear_concat},
      {"com.microsoft.QLinearConv", qlinear_convolve},
      {"com.microsoft.QLinearGlobalAveragePool", qlinear_pool},
      {"com.microsoft.QLinearLeakyRelu", qlinear_unary},
      {"com.microsoft.QLinearMul", qlinear_binary},
      {"com.microsoft.QLinearSigmoid", qlinear_unary},
      {"com.microsoft.QLinearSoftmax", qlinear_softmax},
      {"com.microsoft.QLinearWhere", qlinear_where},
      {"com.microsoft.QuantizeLinear", as_standard},
  };
}

}  // namespace ingot::aot
