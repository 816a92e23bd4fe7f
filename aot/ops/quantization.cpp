#include "aot/ops/quantization.h"

#include "aot/operators.h"
#include "aot/ops/windows.h"
#include "ir/vocabulary/conversions.h"

namespace ingot::aot {
namespace {

/// One scale or zero point for each block of input 0, or a scalar.
Value by_block(Call& call, Value parameter, int64_t axis, int64_t block) {
  if (product(parameter->shape) == 1) return reshape(parameter, {});
  Shape blocks = call.input(0)->shape;
  check(parameter->shape.size() == blocks.size(),
        "the scales of blocks need the rank of the input");
  blocks[axis] = ceil_div(blocks[axis], Sym(block));
  call.graph().require(equal(parameter->dim(axis), blocks[axis]),
                       "there are {} scales for {} blocks", {parameter->dim(axis), blocks[axis]});
  return broadcast_to(parameter, blocks);
}

/// Gives a scale or a zero point to each element of input 0: one for all, one for each place along
/// the axis, or one for each block of places.
Value spread(Call& call, Value parameter) {
  const Value x = call.input(0);
  const int64_t given_axis = call.integer("axis", 1);
  const int64_t block = call.integer("block_size", 0);
  check(block >= 0, "the block size is negative");
  if (product(parameter->shape) == 1) return reshape(parameter, {});
  const int64_t axis = checked_axis(given_axis, x->rank());
  if (block > 0)
    return slice(repeat_each(by_block(call, parameter, axis, block), axis, block), axis, 0,
                 x->dim(axis));
  check(parameter->rank() == 1, "without a block size, scales and zero points are lists");
  return broadcast_to(placed_at(parameter, axis, x->rank()), x->shape);
}

/// A scale may be a power of two, as a code.
Value real_scale(Call& call) {
  const Value scale = call.input(1);
  return is_code(scale->type) ? converted(scale, DType::Float32) : scale;
}

/// `steps` is a real number of scales.
Value quantized(Value steps, Value zero_point, bool saturates = true) {
  const DType type = zero_point->type;
  check(!is_float(type), "quantized values are integers or small floats, not {}", type);
  const Value zero = converted(zero_point, arithmetic_type(steps->type));
  if (is_code(type) && !is_integer_code(type))
    return converted(widened(steps) + zero, type, {saturates});
  const Value whole = widened(unary(Opcode::Round, steps)) + zero;
  return is_code(type) ? saturated_code(whole, type) : saturated(whole, type);
}

/// `zero_point` may be null. Integers give a result of `type`, and codes a float32.
Value centered(Value x, Value zero_point, DType type = DType::Int32) {
  check(!is_float(x->type), "quantized values are integers, not {}", x->type);
  x = converted(x, is_code(x->type) ? DType::Float32 : type);
  return zero_point ? x - broadcast_to(converted(zero_point, x->type), x->shape) : x;
}

Value quantize(Call& call) {
  const Value scale = spread(call, real_scale(call));
  const Value zero = call.optional_input(2);
  const DType type = call.type("output_dtype", zero ? zero->type : DType::UInt8);
  check(!zero || zero->type == type, "output_dtype contradicts the zero point");
  const DType real = call.type("precision", is_float(scale->type) ? scale->type : DType::Float64);
  return quantized(cast(call.input(0), real) / cast(scale, real),
                   zero ? spread(call, zero) : filled(call.graph(), type, {}, 0.0),
                   call.flag("saturate", true));
}

Value dequantize_by_block(Call& call, int64_t block) {
  const Value x = call.input(0);
  const Value scale = real_scale(call);
  const int64_t axis = checked_axis(call.integer("axis", 1), x->rank());
  Values inputs{x, by_block(call, scale, axis, block)};
  if (const Value zero = call.zero_points(2)) inputs.push_back(by_block(call, zero, axis, block));
  return call.graph().add(
      {Dequantize{axis, block}, call.type("output_dtype", scale->type), x->shape, inputs});
}

Value dequantize(Call& call) {
  // Float32 holds the difference of any two bytes.
  const int64_t block = call.integer("block_size", 0);
  if (block > 0 && size_of(call.input(0)->type) == 1 && size_of(call.input(1)->type) <= 4 &&
      product(call.input(1)->shape) != 1)
    return dequantize_by_block(call, block);
  const Value scale = spread(call, real_scale(call));
  const Value zero = call.zero_points(2);
  const Value steps = centered(call.input(0), zero ? spread(call, zero) : zero,
                               size_of(call.input(0)->type) == 1 ? DType::Float32 : DType::Int32);
  return cast(cast(steps, widened(scale)->type) * widened(scale),
              call.type("output_dtype", scale->type));
}

Values quantize_to_fit(Call& call) {
  const auto [codes, scale, zero] = quantized_to_fit(call.input(0));
  return {codes, scale, zero};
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
  return integer_product({call.input(0), {}, call.optional_input(2)},
                         {call.input(1), {}, call.zero_points(3)});
}

Value multiply_quantized(Call& call) {
  const Value sums =
      integer_product({call.input(0), {}, call.input(2)}, {call.input(3), {}, call.zero_points(5)});
  return requantized(call, sums, by_row(scalar_if_single(call.input(1))),
                     scalar_if_single(call.input(4)));
}

Value convolve_integers(Call& call) {
  return integer_convolution(call, call.optional_input(2), call.input(1), call.zero_points(3));
}

Value convolve_quantized(Call& call) {
  Value sums = integer_convolution(call, call.input(2), call.input(3), call.zero_points(5));
  if (const Value bias = call.optional_input(8)) sums = sums + per_channel(bias, sums);
  return requantized(call, sums, reshape(call.input(1), {}),
                     placed_at(call.input(4), 1, sums->rank()));
}

}  // namespace

Quantized quantized_to_fit(Value x) {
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

Value dequantized(const Quantized& x) {
  check(is_float(x.scale->type), "a scale is real, not {}", x.scale->type);
  const Value steps = centered(x.codes, scalar_if_single(x.zero), DType::Float32);
  const Value scale = cast(scalar_if_single(x.scale), DType::Float32);
  return cast(steps * broadcast_to(scale, steps->shape), x.scale->type);
}

Value integer_product(const Quantized& a, const Quantized& b) {
  return multiply_like_numpy(centered(a.codes, by_row(scalar_if_single(a.zero))),
                             centered(b.codes, scalar_if_single(b.zero)));
}

Value scaled_sums(Value sums, const Quantized& a, const Quantized& b) {
  check(is_float(a.scale->type), "a scale is real, not {}", a.scale->type);
  const Value scale =
      widened(by_row(scalar_if_single(a.scale))) * widened(scalar_if_single(b.scale));
  return cast(cast(sums, scale->type) * broadcast_to(scale, sums->shape), a.scale->type);
}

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
