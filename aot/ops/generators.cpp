// Operators that make a tensor without reading one's elements.
#include <cmath>

#include "aot/operators.h"
#include "ir/vocabulary/flow.h"

namespace ingot::aot {
namespace {

template <class T>
Tensor vector_of(DType type, const std::vector<T>& values) {
  return Tensor::of(type, {std::ssize(values)}, {values.begin(), values.end()});
}

Value constant(Call& call) {
  if (call.has("sparse_value")) return call.constant(call.attribute<Tensor>("sparse_value"));
  if (call.has("value_int")) return size_value(call.graph(), call.attribute<int64_t>("value_int"));
  if (call.has("value_float")) {
    return filled(call.graph(), DType::Float32, {}, call.attribute<double>("value_float"));
  }
  if (call.has("value_ints")) {
    return call.constant(vector_of(DType::Int64, call.attribute<Ints>("value_ints")));
  }
  if (call.has("value_floats")) {
    return call.constant(vector_of(DType::Float32, call.attribute<Reals>("value_floats")));
  }
  return call.constant(call.attribute<Tensor>("value"));
}

Value constant_of_shape(Call& call) {
  const Shape shape = call.sizes(0);
  if (!call.has("value")) return filled(call.graph(), DType::Float32, shape, 0.0);
  const auto value = call.attribute<Tensor>("value");
  check(value.values().size() == 1, "the value must have one element");
  return filled(call.graph(), value.type, shape, value.values()[0]);
}

Value shape(Call& call) {
  const Value x = call.input(0);
  const auto bound = [&](const std::string& name, int64_t otherwise) {
    const int64_t axis = call.integer(name, otherwise);
    return std::clamp<int64_t>(axis < 0 ? axis + x->rank() : axis, 0, x->rank());
  };
  const int64_t start = bound("start", 0);
  const Syms sizes = part(x->shape, start, std::max(start, bound("end", x->rank())));
  return literal(call.graph(), DType::Int64, {std::ssize(sizes)}, {sizes.begin(), sizes.end()});
}

Value size(Call& call) { return size_value(call.graph(), product(call.input(0)->shape)); }

Sym range_length(Call& call) {
  const auto scalar = [&](size_t i) { return call.scalars(i).at(0); };
  check(uniform_value(call.input(2)) != 0, "the step is zero");
  if (is_float(call.input(0)->type)) {
    const auto real = [&](size_t i) { return cast(scalar(i), DType::Float64); };
    const Sym length = measured_count(unary(Opcode::Ceil, (real(1) - real(0)) / real(2)));
    call.graph().require(non_negative(kLargestSize - 1 - length), "the range has no end");
    return length;
  }
  const Sym distance = call.number(1) - call.number(0);
  const Sym step = call.number(2);
  call.graph().require(1 - equal(step, 0), "the step is zero");
  const Sym length = max(-(-distance / step), 0);
  if (!step.is_constant() || is_any_number(distance)) return abbreviated(call.graph(), length);
  return max(ceil_div(step.constant() > 0 ? distance : -distance, max(step, -step)), 0);
}

Value range(Call& call) {
  call.ignore("stash_type");  // It is float32 or better in any case.
  const Value start = reshape(call.input(0), {});
  const Value limit = reshape(call.input(1), {});
  const Value step = reshape(call.input(2), {});
  check(limit->type == start->type, "the bounds differ in type");
  const Value steps = iota(call.graph(), {range_length(call)}, 0);
  return cast(cast(steps, widened(start)->type) * widened(step) + widened(start), start->type);
}

Value eye_like(Call& call) {
  const Value x = call.input(0);
  check(x->rank() == 2, "it needs a matrix");
  const Value diagonal = iota(call.graph(), x->shape, 1) - iota(call.graph(), x->shape, 0);
  return cast(equal(diagonal, size_value(call.graph(), call.integer("k", 0))),
              call.type("dtype", x->type));
}

}  // namespace

Operators generator_operators() {
  return {
      {"Constant", constant}, {"ConstantOfShape", constant_of_shape},
      {"EyeLike", eye_like},  {"Range", range},
      {"Shape", shape},       {"Size", size},
  };
}

}  // namespace ingot::aot
