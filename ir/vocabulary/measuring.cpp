#include "ir/vocabulary/measuring.h"

#include "ir/flow.h"
#include "ir/interpreter/interpreter.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

/// How far back to look.
constexpr int kDeepest = 12;

bool is_never_negative(Value x, int depth = kDeepest) {
  using enum Opcode;
  if (x->type == DType::Bool) return true;
  if (const auto* op = x->as<Literal>()) {
    return std::ranges::all_of(op->elements, [](const Element& element) {
      return std::visit(Match{[](const Sym& size) { return is_non_negative(size); },
                              [](double real) { return real >= 0; }},
                        element);
    });
  }
  const auto is_so = [&](Value input) { return depth > 0 && is_never_negative(input, depth - 1); };
  if (x->is(Max)) return std::ranges::any_of(x->inputs, is_so);
  const bool keeps_sign =
      x->is<Reshape, Slice, Broadcast, Reduce>() ||
      std::ranges::any_of(std::array{Cast, Floor, Ceil, Sqrt, Add, Mul, Div, Min},
                          [&](Opcode opcode) { return x->is(opcode); });
  return keeps_sign && std::ranges::all_of(x->inputs, is_so);
}

Sym add_measure(Value x, bool may_be_negative) {
  const flow::Measure op{x->graph->new_size(x->id),
                         may_be_negative ? x->graph->new_size(x->id, "_below") : 0};
  x->graph->add({op, DType::Bool, {}, {x}});
  return op.above - op.below;
}

Value as_integer(Value x) { return cast(reshape(x, {}), DType::Int64); }

std::optional<Sym> known_value(Value x) {
  const auto* op = x->as<Literal>();
  return op == nullptr ? std::nullopt : std::optional(std::get<Sym>(op->elements[0]));
}

}  // namespace

Sym measured(Value x) {
  x = as_integer(x);
  const std::optional<Sym> known = known_value(x);
  return known ? *known : add_measure(x, !is_never_negative(x));
}

Sym measured_count(Value x) {
  x = as_integer(x);
  const std::optional<Sym> known = known_value(x);
  return known ? max(*known, 0) : add_measure(x, false);
}

Sym is_any_true(Value flags) {
  const Value any = reduce(Opcode::Max, cast(flags, DType::UInt8), count_up(0, flags->rank()));
  return min(measured_count(any), 1);
}

Sym abbreviated(Graph& graph, const Sym& size) {
  const bool is_brief =
      size.is_constant() || (size.as_atom() != nullptr && size.as_atom()->is_variable());
  return is_brief ? max(size, 0) : add_measure(size_value(graph, size), false);
}

bool is_any_number(const Sym& number) {
  return number.range().low <= -kLargestSize / 2 && is_data_dependent(number);
}

}  // namespace ingot::ir
