// Operators that make a tensor without reading one's elements.
#include <cmath>

#include "aot/operators.h"
#include "aot/ops/idioms.h"

namespace ingot::aot {
namespace {

template <class T>
Tensor vector_of(DType type, const std::vector<T>& values) {
  return Tensor::of(type, {std::ssize(values)}, {values.begin(), values.end()});
}

Value constant(Call& call) {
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
  for (const Sym& size : shape) call.graph().require(non_negative(size), "a size is {}", {size});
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
  if (is_float(call.input(0)->type)) {
    const double steps = (call.reals(1)[0] - call.reals(0)[0]) / call.reals(2)[0];
    check(std::abs(steps) < 1e15, "the range has no end");
    return static_cast<int64_t>(std::ceil(steps));
  }
  const Sym distance = call.sizes(1)[0] - call.sizes(0)[0];
  const int64_t step = call.integers(2)[0];
  check(step != 0, "the step is zero");
  return ceil_div(step > 0 ? distance : -distance, max(step, -Sym(step)));
}

Value range(Call& call) {
  call.ignore("stash_type");  // It is float32 or better in any case.
  const Value start = reshape(call.input(0), {});
  const Value limit = reshape(call.input(1), {});
  const Value step = reshape(call.input(2), {});
  check(limit->type == start->type, "the bounds differ in type");
  const Value steps = iota(call.graph(), {max(range_length(call), 0)}, 0);
  return cast(cast(steps, widened(start)->type) * widened(step) + widened(start), start->type);
}

Value eye_like(Call& call) {
  const Value x = call.input(0);
  check(x->rank() == 2, "it needs a matrix");
  const Value diagonal = iota(call.graph(), x->shape, 1) - iota(call.graph(), x->shape, 0);
  return cast(equal(diagonal, size_value(call.graph(), call.integer("k", 0))),
              dtype_from_code(call.integer("dtype", static_cast<int64_t>(x->type))));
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
