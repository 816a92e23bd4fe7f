#include "codegen/spec/expr.h"

#include <bit>
#include <unordered_set>

namespace ingot::codegen {
namespace {

void add_attributes(const ExprNode::Kind& kind, Hasher& hasher) {
  const auto bits = [](auto value) { return std::bit_cast<int64_t>(value); };
  std::visit(Match{[&](const Constant& e) { hasher.add(std::visit(bits, e.value)); },
                   [&](const Address& e) { hasher.add(e.buffer); },
                   [&](const Apply& e) { hasher.add(static_cast<int64_t>(e.opcode)); },
                   [&](const Position& e) { hasher.add(e.name); },
                   [&](const Reduction& e) { hasher.add(static_cast<int64_t>(e.combiner)); },
                   [&](const Accumulator& e) { hasher.add(e.part); }, [](const auto&) {}},
             kind);
}

void collect(const Expr& expr, std::unordered_set<Digest>& seen, Exprs& order) {
  if (!seen.insert(expr->digest).second) return;
  for (const Expr& operand : expr->operands) collect(operand, seen, order);
  order.push_back(expr);
}

}  // namespace

Expr make_expr(ExprNode::Kind kind, DType type, Exprs operands) {
  Hasher hasher;
  hasher.add(static_cast<int64_t>(kind.index())).add(static_cast<int64_t>(type));
  add_attributes(kind, hasher);
  for (const Sym& sym : syms_of(kind)) hasher.add(sym.digest());
  for (const Expr& operand : operands) hasher.add(operand->digest);
  return std::make_shared<const ExprNode>(
      ExprNode{std::move(kind), type, std::move(operands), hasher.digest()});
}

Expr constant(const ir::Scalar& value, DType type) {
  return make_expr(Constant{convert(value, arithmetic_type(type))}, type);
}

Expr compute(Opcode opcode, Exprs operands) {
  const DType type = is_comparison(opcode) ? DType::Bool : operands.back()->type;
  return make_expr(Apply{opcode}, type, std::move(operands));
}

Expr cast(const Expr& x, DType type) { return make_expr(Apply{Opcode::Cast}, type, {x}); }

Syms syms_of(const ExprNode::Kind& kind) {
  return std::visit(Match{[](const Index& e) { return Syms{e.value}; },
                          [](const Address& e) { return Syms{e.offset, e.guard}; },
                          [](const Position& e) { return Syms{e.extent, e.guard}; },
                          [](const auto&) { return Syms{}; }},
                    kind);
}

Exprs post_order(const Exprs& roots) {
  std::unordered_set<Digest> seen;
  Exprs order;
  for (const Expr& root : roots) collect(root, seen, order);
  return order;
}

}  // namespace ingot::codegen
