#include "codegen/cpu/body.h"

#include <cmath>

#include "codegen/cpu/arithmetic.h"
#include "support/error.h"

namespace ingot::codegen::cpu {

using Kind = ir::Atom::Kind;
using Pattern = Lanes::Pattern;

Value Body::value(const Expr& expr) {
  if (const auto found = known_.find(expr->digest); found != known_.end()) return found->second;
  const auto operands = transformed(expr->operands, [&](const Expr& x) { return value(x); });
  const auto compute = [&](const Apply& op) {
    const DType type = expr->operands.back()->type;
    if (op.opcode == Opcode::Bitcast) {
      const Value bits = narrow(f_, operands[0], type);
      return widen(f_, f_.convert("bitcast", bits, memory_type(expr->type)), expr->type);
    }
    return op.opcode == Opcode::Cast ? cast(f_, operands[0], type, expr->type)
                                     : apply(f_, op.opcode, type, operands);
  };
  const auto compute_index = [&](const Index& e) {
    if (expr->type == DType::Bool) return condition(lanes_(e.value));
    const Value whole = index(lanes_(e.value));
    return expr->type == DType::Int64 ? whole : cast(f_, whole, DType::Int64, expr->type);
  };
  return known_[expr->digest] =
             std::visit(Match{[&](const Constant& e) { return literal(e.value, expr->type); },
                              compute_index, [&](const Address& e) { return load(e); }, compute,
                              [&](const Position& e) { return position(e, operands[0]); },
                              [&](const Kept&) { return operands[0]; },
                              [](const auto&) -> Value { bug("a sum is used before it is made"); }},
                        expr->kind);
}

Value Body::position(const Position& position, const Value& given) {
  const Value extent = f_.size(position.extent);
  const Value wrapped =
      f_.select(f_.compare("icmp slt", given, integer(0)), f_.binary("add", given, extent), given);
  const Value is_outside = f_.compare("icmp uge", wrapped, extent);
  report(f_.binary("and", is_outside, condition(lanes_.guard(position.guard))), position.fault);
  Value result = f_.select(is_outside, extent, wrapped);
  if (result.width > 1) lanes_.set_varying(position.name);
  f_.set_variable(position.name, result);
  return result;
}

void Body::report(Value fails, FaultNumber fault) {
  if (fails.width > 1)
    fails = f_.call("llvm.vector.reduce.or." + Function::mangled(fails), {"", "i1"}, {fails});
  f_.store(guarded(fails, Function::fault()), integer(fault, "i32"));
}

void Body::check_range(const Value& x, DType type, const Sym& guard, FaultNumber fault) {
  const Value size = f_.intrinsic("fabs", {x});
  const Value is_large = f_.compare("fcmp oge", size, literal(overflow_threshold(type), type));
  const Value is_finite = f_.compare("fcmp olt", size, literal(double{INFINITY}, type));
  report(f_.binary("and", f_.binary("and", is_large, is_finite), condition(guard)), fault);
}

Value Body::load(const Address& address) {
  const DType type = f_.kernel().buffers[address.buffer].type;
  const auto [pattern, offset, guard] = lanes_.access(address);
  const Value zero = {"zeroinitializer", memory_type(type),
                      pattern == Pattern::Uniform ? 1 : lanes_.width()};
  const Value at = pointer(address.buffer, offset);
  if (pattern == Pattern::Uniform || (pattern == Pattern::Contiguous && guard == 1)) {
    const Value source = guard == 1 ? at : f_.select(condition(guard), at, f_.zeros(size_of(type)));
    return widen(f_, f_.load(source, zero), type);
  }
  const bool gathers = pattern == Pattern::Scattered;
  const std::string name =
      gathers ? fmt::format("llvm.masked.gather.{}.v{}p0", Function::mangled(zero), zero.width)
              : fmt::format("llvm.masked.load.{}.p0", Function::mangled(zero));
  const Value source = gathers ? f_.splat(at, zero.width) : at;
  const Value mask = f_.splat(condition(guard), zero.width);
  return widen(f_, f_.call(name, zero, {source, integer(1, "i32"), mask, zero}), type);
}

void Body::store(const Store& store) {
  for (const Expr& position : store.positions) value(position);
  const int buffer = store.address.buffer;
  const auto [pattern, offset, guard] = lanes_.access(store.address);
  const int width = pattern == Pattern::Uniform ? 1 : lanes_.width();
  const DType type = f_.kernel().buffers[buffer].type;
  if (store.overflow != 0) check_range(value(store.value), type, guard, store.overflow);
  Value data = f_.splat(narrow(f_, value(store.value), type), width);
  if (data.width > width)
    data = f_.emit(data.element, 1, "extractelement {}, i64 {}", data, data.width - 1);
  const Value at = pointer(buffer, offset);
  if (pattern == Pattern::Uniform || (pattern == Pattern::Contiguous && guard == 1)) {
    f_.store(guard == 1 ? at : guarded(condition(guard), at), data);
    return;
  }
  const bool scatters = pattern == Pattern::Scattered;
  const std::string name =
      scatters ? fmt::format("llvm.masked.scatter.{}.v{}p0", Function::mangled(data), width)
               : fmt::format("llvm.masked.store.{}.p0", Function::mangled(data));
  const Value target = scatters ? f_.splat(at, width) : at;
  f_.call(name, {"", "void"}, {data, target, integer(1, "i32"), f_.splat(condition(guard), width)});
}

Value Body::guarded(const Value& guard, const Value& pointer) {
  return f_.select(guard, pointer, f_.allocate(integer(0)));
}

Value Body::pointer(int buffer, const Sym& offset) {
  const Value elements = index(offset);
  return f_.emit("ptr", elements.width, "getelementptr {}, {}, {}",
                 memory_type(f_.kernel().buffers[buffer].type), Function::buffer(buffer), elements);
}

Value Body::index(const Sym& sym) {
  if (depends_on_sizes_alone(sym)) return f_.size(sym);
  // Scalars are summed before they meet a vector.
  std::vector<Value> terms;
  std::vector<ir::Term> fixed;  // The host adds these.
  for (const ir::Term& term : sym.terms()) {
    if (depends_on_sizes_alone(Sym::sum({term}, 0))) {
      fixed.push_back(term);
      continue;
    }
    Value& value = terms.emplace_back(integer(term.coefficient));
    for (const ir::AtomPtr& factor : term.factors) value = f_.binary("mul", value, atom(*factor));
  }
  std::ranges::stable_sort(terms, {}, &Value::width);
  Value sum = f_.size(Sym::sum(std::move(fixed), sym.constant()));
  for (const Value& term : terms) sum = f_.binary("add", sum, term);
  return sum;
}

Value Body::condition(const Sym& sym) { return f_.compare("icmp ne", index(sym), integer(0)); }

Value Body::atom(const ir::Atom& atom) {
  if (atom.kind == Kind::Index && atom.name == Lanes::kName) {
    const auto lanes =
        transformed(count_up(0, lanes_.width()), [](int64_t i) { return integer(i); });
    return {fmt::format("<{}>", join(lanes)), "i64", lanes_.width()};
  }
  if (atom.kind == Kind::Index) return f_.variable(atom.name);
  if (atom.kind == Kind::Size) return f_.size(Sym::size(atom.name));
  if (std::ranges::all_of(atom.operands, depends_on_sizes_alone)) {
    return f_.size(compute(atom.kind, atom.operands));
  }
  if (const auto found = known_.find(atom.digest); found != known_.end()) return found->second;
  Value result = index(atom.operands[0]);
  if (atom.kind == Kind::Div || atom.kind == Kind::Mod) {
    result = divide(atom);
  } else if (atom.kind == Kind::NonNegative) {
    result = f_.convert("zext", f_.compare("icmp sge", result, integer(0)), "i64");
  } else {
    for (size_t i = 1; i < atom.operands.size(); ++i) {
      result =
          f_.intrinsic(atom.kind == Kind::Min ? "smin" : "smax", {result, index(atom.operands[i])});
    }
  }
  return known_[atom.digest] = result;
}

// An index is only ever divided by a size. That is zero only in an empty tensor, whose elements no
// guard lets through.
Value Body::divide(const ir::Atom& atom) {
  const Value a = index(atom.operands[0]);
  const Value b = index(max(atom.operands[1], 1));
  if (is_non_negative(atom.operands[0]))
    return f_.binary(atom.kind == Kind::Div ? "udiv" : "urem", a, b);
  const Value borrow = f_.binary("ashr", f_.binary("srem", a, b), integer(63));
  const Value quotient = f_.binary("add", f_.binary("sdiv", a, b), borrow);
  return atom.kind == Kind::Div ? quotient : f_.binary("sub", a, f_.binary("mul", quotient, b));
}

}  // namespace ingot::codegen::cpu
