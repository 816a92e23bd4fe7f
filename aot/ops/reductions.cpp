#include "aot/operators.h"

namespace ingot::aot {
namespace {

Value sum(Value x, const Ints& axes) { return reduce(Opcode::Add, x, axes); }

Value multiply(Value x, const Ints& axes) { return reduce(Opcode::Mul, x, axes); }

template <Opcode Combiner>
Value extreme(Value x, const Ints& axes) {
  return cast(reduce(Combiner, x->type == DType::Bool ? cast(x, DType::UInt8) : x, axes), x->type);
}

Value l1(Value x, const Ints& axes) { return sum(unary(Opcode::Abs, x), axes); }

Value sum_of_squares(Value x, const Ints& axes) {
  return cast(sum(widened(x) * widened(x), axes), x->type);
}

Value l2(Value x, const Ints& axes) {
  const Value real = is_float(x->type) ? widened(x) : cast(x, DType::Float64);
  return cast(unary(Opcode::Sqrt, sum_of_squares(real, axes)), x->type);
}

/// `Since` is the opset at which the axes became an input.
template <Value (*Formula)(Value x, const Ints& axes), int64_t Since = 18>
Value reduction(Call& call) {
  const Value x = call.input(0);
  Ints axes = checked_axes(call.moved_list("axes", Since, 1).value_or(Ints()), x->rank());
  if (!call.flag("noop_with_empty_axes") && axes.empty()) axes = count_up(0, x->rank());
  const Value result = Formula(x, axes);
  if (call.flag("keepdims", true)) return result;
  Shape shape;
  for (int64_t i = 0; i < x->rank(); ++i) {
    if (!contains(axes, i)) shape.push_back(x->dim(i));
  }
  return reshape(result, shape);
}

template <Value (*Formula)(Value x, const Ints& axes)>
Value global_pool(Call& call) {
  const Value x = call.input(0);
  return Formula(x, count_up(2, x->rank()));
}

}  // namespace

Operators reduction_operators() {
  return {
      {"GlobalAveragePool", global_pool<mean>},
      {"GlobalMaxPool", global_pool<extreme<Opcode::Max>>},
      {"ReduceL1", reduction<l1>},
      {"ReduceL2", reduction<l2>},
      {"ReduceMax", reduction<extreme<Opcode::Max>>},
      {"ReduceMean", reduction<mean>},
      {"ReduceMin", reduction<extreme<Opcode::Min>>},
      {"ReduceProd", reduction<multiply>},
      {"ReduceSum", reduction<sum, 13>},
      {"ReduceSumSquare", reduction<sum_of_squares>},
  };
}

}  // namespace ingot::aot
