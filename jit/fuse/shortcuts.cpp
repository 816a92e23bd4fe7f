#include "jit/fuse/shortcuts.h"

#include <array>
#include <cmath>

namespace ingot::jit {
namespace {

using namespace codegen;  // NOLINT(google-build-using-namespace)
using enum Opcode;

bool is(const Expr& x, Opcode opcode) {
  return x->as<Apply>() != nullptr && x->as<Apply>()->opcode == opcode;
}

/// Zero unless it is a constant.
double number_of(const Expr& x) {
  return x->as<Constant>() != nullptr ? as_double(x->as<Constant>()->value) : 0;
}

}  // namespace

std::optional<Sym> as_sym(const Expr& expr) {
  if (const auto* index = expr->as<Index>()) return index->value;
  if (const auto* number = expr->as<Constant>()) return std::get<int64_t>(number->value);
  return std::nullopt;
}

std::optional<Sym> as_sym(Opcode opcode, const Exprs& operands) {
  constexpr int64_t kLargest = 1 << 24;  // Indices may have 32 bits.
  const auto small = [](const std::optional<Sym>& x) {
    return x && x->range().low >= -kLargest && x->range().high <= kLargest ? x : std::nullopt;
  };
  if (!contains(std::array{Add, Sub, Mul}, opcode)) return std::nullopt;
  const std::optional<Sym> a = small(as_sym(operands[0]));
  const std::optional<Sym> b = small(as_sym(operands[1]));
  if (!a || !b || (opcode == Mul && !a->is_constant() && !b->is_constant())) return std::nullopt;
  return small(opcode == Add ? *a + *b : opcode == Sub ? *a - *b : *a * *b);
}

Expr times_reciprocal(const Expr& x, const Expr& divisor) {
  return compute(Mul, {x, constant(1 / number_of(divisor), divisor->type)});
}

Expr with_quick_factors(const Expr& x, DType type, int depth) {
  const auto quick = [&](const Expr& y) { return make_expr(y->kind, type, y->operands); };
  const auto within = [&](const Expr& y) { return with_quick_factors(y, type, depth - 1); };
  const Exprs& operands = x->operands;
  if (x->type != DType::Float32 || depth == 0) return x;
  if (is(x, Mul)) return make_expr(x->kind, x->type, transformed(operands, within));
  if (is(x, Sigmoid)) return quick(x);
  if (is(x, Add) && is(operands[0], Erf) && number_of(operands[1]) == 1)
    return make_expr(x->kind, x->type, {quick(operands[0]), operands[1]});
  if (is(x, Div) && type == DType::Float16 && std::abs(std::log2(number_of(operands[1]))) < 64)
    return times_reciprocal(within(operands[0]), operands[1]);
  return x;
}

}  // namespace ingot::jit
