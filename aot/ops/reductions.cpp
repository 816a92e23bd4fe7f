#include <cmath>

#include "aot/operators.h"
#include "ir/vocabulary/flow.h"

namespace ingot::aot {
namespace {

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

Value log_of_sum(Value x, const Ints& axes) {
  return cast(unary(Opcode::Log, sum(as_real(x), axes)), x->type);
}

/// `Since` is the opset at which the axes became an input.
template <Value (*Formula)(Value x, const Ints& axes), int64_t Since = 18>
Value reduction(Call& call) {
  const Value x = call.input(0);
  const Syms given =
      checked_axes(call.graph(), call.moved_list("axes", Since, 1).value_or(Syms()), x->rank());
  const bool reduces_all = !call.flag("noop_with_empty_axes") && given.empty();
  const bool keeps_rank = call.flag("keepdims", true);
  if (const std::optional<Ints> axes = reduces_all ? count_up(0, x->rank()) : constants_in(given))
    return keeps_rank ? Formula(x, *axes) : without_axes(Formula(x, *axes), *axes);

  // Data names the axes. Each dimension becomes one that stays and one that goes, of which one
  // is 1.
  Shape kept;
  Shape pairs;
  Ints going;
  for (int64_t i = 0; i < x->rank(); ++i) {
    kept.push_back(abbreviated(call.graph(), select(is_among(given, i), 1, x->dim(i))));
    pairs.insert(pairs.end(), {kept.back(), abbreviated(call.graph(),
                                                        select(is_among(given, i), x->dim(i), 1))});
    going.push_back(2 * i + 1);
  }
  return reshape(Formula(reshape(x, pairs), going),
                 keeps_rank ? kept : shape_without(call.graph(), x->shape, given));
}

template <Opcode Combiner>
Value place_of_extreme(Call& call) {
  const Value x = call.input(0);
  const int64_t axis = checked_axis(call.integer("axis", 0), x->rank());
  const Value ties = find_extremes(Combiner, x, {axis});
  const Value place =
      call.flag("select_last_index") ? last_true(ties, axis) : first_true(ties, axis);
  return call.flag("keepdims", true) ? place : without_axes(place, {axis});
}

template <Value (*Formula)(Value x, const Ints& axes)>
Value global_pool(Call& call) {
  const Value x = call.input(0);
  return Formula(x, count_up(2, x->rank()));
}

Value global_lp_pool(Call& call) {
  const Value x = call.input(0);
  const auto p = static_cast<double>(call.integer("p", 2));
  check(p > 0, "p must be positive");
  return cast(magnitude_to(sum(magnitude_to(widened(x), p), count_up(2, x->rank())), 1 / p),
              x->type);
}

}  // namespace

Operators reduction_operators() {
  return {
      {"ArgMax", place_of_extreme<Opcode::Max>},
      {"ArgMin", place_of_extreme<Opcode::Min>},
      {"GlobalAveragePool", global_pool<mean>},
      {"GlobalLpPool", global_lp_pool},
      {"GlobalMaxPool", global_pool<extreme<Opcode::Max>>},
      {"ReduceL1", reduction<l1>},
      {"ReduceL2", reduction<l2>},
      {"ReduceLogSum", reduction<log_of_sum>},
      {"ReduceLogSumExp", reduction<log_of_sum_of_exponentials>},
      {"ReduceMax", reduction<extreme<Opcode::Max>>},
      {"ReduceMean", reduction<mean>},
      {"ReduceMin", reduction<extreme<Opcode::Min>>},
      {"ReduceProd", reduction<multiply>},
      {"ReduceSum", reduction<sum, 13>},
      {"ReduceSumSquare", reduction<sum_of_squares>},
  };
}

}  // namespace ingot::aot
