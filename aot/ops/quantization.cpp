// Integers that stand for (integer - zero point) × scale.
#include "aot/operators.h"
#include "aot/ops/idioms.h"
#include "aot/ops/windows.h"

namespace ingot::aot {
namespace {

/// Gives a scale or a zero point to each element of input 0: one for all, one for each place along
/// the axis, or one for each block of places.
Value spread(Call& call, Value parameter) {
  const Value x = call.input(0);
  const int64_t given_axis = call.integer("axis", 1);
  const int64_t block = call.integer("block_size", 0);
  check(block >= 0, "the block size is negative");
  if (product(parameter->shape) == 1) return reshape(parameter, {});
  const int64_t axis = checked_axis(given_axis, x->rank());
  if (block == 0) {
    check(parameter->rank() == 1, "without a block size, scales and zero points are lists");
    return broadcast_to(placed_at(parameter, axis, x->rank()), x->shape);
  }
  check(parameter->rank() == x->rank(), "the scales of blocks need the rank of the input");
  const Sym blocks = ceil_div(x->dim(axis), Sym(block));
  call.graph().require(equal(parameter->dim(axis), blocks), "there are {} scales for {} blocks",
                       {parameter->dim(axis), blocks});
  return broadcast_to(slice(repeat_each(parameter, axis, block), axis, 0, x->dim(axis)), x->shape);
}

DType type_named(Call& call, const std::string& attribute, DType otherwise) {
  const int64_t code = call.integer(attribute, 0);
  return code == 0 ? otherwise : dtype_from_code(code);
}

/// `steps` is a real number of scales.
Value quantized(Value steps, Value zero_point) {
  check(!is_float(zero_point->type), "quantized values are integers, not {}", zero_point->type);
  const Value whole = widened(unary(Opcode::Round, steps));
  return saturated(whole + cast(zero_point, whole->type), zero_point->type);
}

/// `zero_point` may be null.
Value centered(Value x, Value zero_point) {
  check(!is_float(x->type), "quantized values are integers, not {}", x->type);
  x = cast(x, DType::Int32);
  return zero_point ? x - broadcast_to(cast(zero_point, DType::Int32), x->shape) : x;
}

Value quantize(Call& call) {
  call.ignore("saturate");  // It concerns 8-bit floats alone.
  const Value scale = spread(call, call.input(1));
  const Value zero = call.optional_input(2);
  const DType type = type_named(call, "output_dtype", zero ? zero->type : DType::UInt8);
  check(!zero || zero->type == type, "output_dtype contradicts the zero point");
  const DType real =
      type_named(call, "precision", is_float(scale->type) ? scale->type : DType::Float64);
  return quantized(cast(call.input(0), real) / cast(scale, real),
                   zero ? spread(call, zero) : filled(call.graph(), type, {}, 0.0));
}

Value dequantize(Call& call) {
  const Value scale = spread(call, call.input(1));
  const Value zero = call.optional_input(2);
  const Value steps = centered(call.input(0), zero ? spread(call, zero) : zero);
  return cast(cast(steps, widened(scale)->type) * widened(scale),
              type_named(call, "output_dtype", scale->type));
}

Values quantize_to_fit(Call& call) {
  const Value x = call.input(0);
  check(x->type == DType::Float32, "it takes float32");
  const auto extreme = [&](Opcode combiner) {
    const Value all = reshape(reduce(combiner, x, count_up(0, x->rank())), {});
    return elementwise(combiner, {all, scalar_like(x, 0)});
  };
  const Value lowest = extreme(Opcode::Min);
  const Value range = extreme(Opcode::Max) - lowest;
  const Value scale = where(is_zero(range), scalar_like(x, 1), range / scalar_like(x, 255));
  const Value zero = saturated(-lowest / scale, DType::UInt8);
  return {quantized(x / scale, zero), scale, zero};
}

/// A list has one for each row.
Value by_row(Value parameter) {
  return parameter && parameter->rank() == 1 ? unsqueeze(parameter, 1) : parameter;
}

/// A list has one for each filter.
Value by_filter(Value parameter, Value weights) {
  return parameter ? placed_at(parameter, 0, weights->rank()) : parameter;
}

/// Leaves a vector's one parameter without a dimension, which would otherwise be broadcast.
Value scalar_if_single(Value parameter) {
  return parameter && product(parameter->shape) == 1 ? reshape(parameter, {}) : parameter;
}

Value integer_product(Value a, Value a_zero, Value b, Value b_zero) {
  return multiply_like_numpy(centered(a, by_row(scalar_if_single(a_zero))),
                             centered(b, scalar_if_single(b_zero)));
}

Value integer_convolution(Call& call, Value x_zero, Value weights, Value weight_zero) {
  return convolve_as_told(call, centered(call.input(0), x_zero ? reshape(x_zero, {}) : x_zero),
                          centered(weights, by_filter(weight_zero, weights)));
}

/// Inputs 6 and 7 are the result's scale and zero point.
Value requantized(Call& call, Value sums, Value first_scale, Value second_scale) {
  const Value scale =
      widened(first_scale) * widened(second_scale) / widened(scalar_if_single(call.input(6)));
  return quantized(cast(sums, scale->type) * broadcast_to(scale, sums->shape),
                   scalar_if_single(call.input(7)));
}

Value multiply_integers(Call& call) {
  return integer_product(call.input(0), call.optional_input(2), call.input(1),
                         call.optional_input(3));
}

Value multiply_quantized(Call& call) {
  const Value sums = integer_product(call.input(0), call.input(2), call.input(3), call.input(5));
  return requantized(call, sums, by_row(scalar_if_single(call.input(1))),
                     scalar_if_single(call.input(4)));
}

Value convolve_integers(Call& call) {
  return integer_convolution(call, call.optional_input(2), call.input(1), call.optional_input(3));
}

Value convolve_quantized(Call& call) {
  Value sums = integer_convolution(call, call.input(2), call.input(3), call.input(5));
  if (const Value bias = call.optional_input(8)) sums = sums + per_channel(bias, sums);
  return requantized(call, sums, reshape(call.input(1), {}),
                     placed_at(call.input(4), 1, sums->rank()));
}

}  // namespace

Operators quantization_operators() {
  return {
      {"ConvInteger", convolve_integers},
      {"DequantizeLinear", dequantize},
      {"DynamicQuantizeLinear", quantize_to_fit},
      {"MatMulInteger", multiply_integers},
      {"QLinearConv", convolve_quantized},
      {"QLinearMatMul", multiply_quantized},
      {"QuantizeLinear", quantize},
  };
}

}  // namespace ingot::aot
