#include "jit/fuse/evaluator.h"

#include <numeric>

#include "ir/vocabulary/ops.h"
#include "jit/fuse/shortcuts.h"
#include "jit/lower/layouts.h"
#include "support/error.h"

namespace ingot::jit {
namespace {

using codegen::Expr;
using codegen::Exprs;

/// Whether a change in the last bit of an operand can change the result by much.
bool is_discontinuous(Value x) {
  using enum Opcode;
  const Opcode opcode = x->as<Elementwise>()->opcode;
  return is_comparison(opcode) || contains(std::array{Floor, Ceil, Round, Rem}, opcode) ||
         (opcode == Cast && !is_float(x->type));
}

/// The element at `index`, if the literal's integers rise evenly along each axis.
std::optional<Sym> as_ramp(Value x, const Syms& index) {
  const std::vector<Element>& elements = x->as<Literal>()->elements;
  const auto is_small = [](const Element& e) {
    const auto* integer = std::get_if<Sym>(&e);
    return integer != nullptr && integer->is_constant() && integer->constant() >= INT16_MIN &&
           integer->constant() <= INT16_MAX;
  };
  if (elements.size() < 2 || !std::ranges::all_of(elements, is_small)) return std::nullopt;
  const auto ramp = [&](const Syms& place) {
    const Sym& first = std::get<Sym>(elements[0]);
    Sym sum = first;
    for (int64_t axis = 0; axis < x->rank(); ++axis) {
      if (x->dim(axis) == 1) continue;
      const int64_t stride = product(part(x->shape, axis + 1, x->rank())).constant();
      sum = sum + place[axis] * (std::get<Sym>(elements[stride]) - first);
    }
    return sum;
  };
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    if (ramp(unflatten(i, x->shape)) != std::get<Sym>(elements[i])) return std::nullopt;
  }
  return ramp(index);
}

}  // namespace

Expr Evaluator::read(Value x, const Place& place) {
  if (place.guard == 0) return codegen::constant(0.0, x->type);
  Hasher hasher;
  hasher.add(x->id).add(place.guard.digest());
  for (const Sym& i : place.index) hasher.add(i.digest());
  const Digest key = hasher.digest();
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  const Expr expr = memory_.is_stored[x] ? make(address(x, place), x->type) : compute(x, place);
  return known_[key] = expr;
}

Expr Evaluator::compute(Value x, const Place& place) {
  if (x->is<Literal>()) return compute_literal(x, place);
  if (const auto* iota = x->as<Iota>())
    return make(codegen::Index{place.index[iota->axis]}, x->type);
  if (x->is<Pad>()) return compute_pad(x, place);
  if (is_view(x)) return read(x->inputs[0], source_of(x, place));
  credit(x);
  if (x->is<Concat>()) return compute_concat(x, place);
  if (x->is<Gather>()) return read_checked(x->inputs[0], locate(x, place));
  if (!x->is<Elementwise>()) bug("{} is read, but has no buffer", describe(x->op));
  return apply(x, transformed(x->inputs, [&](Value input) { return read(input, place); }));
}

Expr Evaluator::apply(Value x, Exprs operands) {
  const Opcode opcode = x->as<Elementwise>()->opcode;
  for (Expr& operand : operands) {
    const bool is_exact =
        operand->as<codegen::Address>() != nullptr || operand->as<codegen::Constant>() != nullptr;
    if (is_16_bit_float(operand->type) && is_discontinuous(x) && !is_exact) {
      operand = codegen::cast(operand, operand->type);
    }
  }
  if (opcode == Opcode::Copy) return operands[0];
  if (const auto sym = x->type == DType::Int64 ? as_sym(opcode, operands) : std::nullopt)
    return make(codegen::Index{*sym}, x->type);
  if (opcode == Opcode::Cast && is_16_bit_float(x->type))
    operands[0] = with_quick_factors(operands[0], x->type);
  if (opcode == Opcode::Cast && memory_.is_narrowed[x] && operands[0]->type == DType::Float32)
    return narrow(operands[0], x->type);
  if (opcode == Opcode::Cast) return codegen::cast(operands[0], x->type);
  if (opcode == Opcode::Div && x->type == DType::Float16 &&
      operands[1]->as<codegen::Constant>() != nullptr)
    return times_reciprocal(operands[0], operands[1]);
  return make_expr(codegen::Apply{opcode}, x->type, std::move(operands));
}

/// A value that is too large stays as it is. That does no harm in a register, and a store reports
/// it.
Expr Evaluator::narrow(const Expr& wide, DType type) {
  using codegen::compute;
  const Expr limit = codegen::constant(codegen::overflow_threshold(type), wide->type);
  const Expr fits = compute(Opcode::Less, {compute(Opcode::Abs, {wide}), limit});
  Expr result =
      make_expr(codegen::Apply{Opcode::Select}, type, {fits, codegen::cast(wide, type), wide});
  unrounded_[result->digest] = wide;
  return result;
}

codegen::FaultNumber Evaluator::watch_rounding(Value x, Expr& value) {
  const auto found = unrounded_.find(value->digest);
  if (found != unrounded_.end()) {
    value = found->second;
  } else if (!memory_.is_narrowed[x] || value->as<codegen::Address>() != nullptr) {
    return 0;
  }
  return number_of({x, false});
}

codegen::FaultNumber Evaluator::number_of(const Check& check) {
  if (!contains(checks_, check)) checks_.push_back(check);
  return static_cast<int>(std::ranges::find(checks_, check) - checks_.begin()) + 1;
}

Expr Evaluator::compute_literal(Value x, const Place& place) const {
  const auto element = [&](const Element& e) {
    if (const std::optional<Scalar> known = to_scalar(e)) return codegen::constant(*known, x->type);
    const Expr size = make(codegen::Index{std::get<Sym>(e)}, DType::Int64);
    return x->type == DType::Int64 ? size : codegen::cast(size, x->type);
  };
  const std::vector<Element>& elements = x->as<Literal>()->elements;
  if (elements.empty()) return codegen::constant(0.0, x->type);
  const bool may_be_ramp = x->type == DType::UInt32 || x->type == DType::Int64;
  if (const std::optional<Sym> ramp = may_be_ramp ? as_ramp(x, place.index) : std::nullopt) {
    return x->type == DType::Int64
               ? make(codegen::Index{*ramp}, x->type)
               : codegen::cast(make(codegen::Index{*ramp}, DType::Int32), x->type);
  }
  const Sym flat = offset_of(place.index, x->shape, last_axis(x));
  Expr result = element(elements.front());
  for (int64_t i = 1; i < std::ssize(elements); ++i) {
    result = choose(non_negative(flat - i), element(elements[i]), result);
  }
  return result;
}

Expr Evaluator::compute_pad(Value x, const Place& place) {
  const Place inside = source_of(x, {place.index});
  Expr value = read(x->inputs[0], {inside.index, inside.guard * place.guard});
  if (is_view(x) && value->as<codegen::Address>() != nullptr) return value;
  return choose(inside.guard, value, read(x->inputs[1], {{}, place.guard}));
}

Expr Evaluator::compute_concat(Value x, const Place& place) {
  Expr result;
  for (size_t i = 0; i < x->inputs.size(); ++i) {
    const Place inside = source_of(x, {place.index}, i);
    const Expr value = read(x->inputs[i], {inside.index, inside.guard * place.guard});
    result = result ? choose(inside.guard, value, result) : value;
  }
  return result;
}

Expr Evaluator::read_checked(Value x, const Place& place) {
  const Expr value = read(x, place);
  const Exprs positions = positions_in(place.index);
  return positions.empty()
             ? value
             : make_expr(codegen::Apply{Opcode::Copy}, x->type, concatenated({value}, positions));
}

Place Evaluator::locate(Value x, const Place& place) {
  const Shape& shape = x->inputs[0]->shape;
  Place result{{}, place.guard};
  for (size_t i = 0; i < shape.size(); ++i) {
    const Value positions = x->inputs[x->inputs.size() - shape.size() + i];
    if (is_float(positions->type)) break;
    const Expr given = read(positions, place);
    const std::optional<Sym> known = as_sym(given);
    const auto* iota = positions->as<Iota>();
    const bool follows_axis = iota != nullptr && x->inputs.back()->dim(iota->axis) == shape[i];
    if (known &&
        (follows_axis || (is_non_negative(*known) && is_non_negative(shape[i] - 1 - *known)))) {
      result.index.push_back(*known);
      continue;
    }
    const Digest key =
        Hasher().add(given->digest).add(shape[i].digest()).add(place.guard.digest()).digest();
    const std::string& name =
        position_names_.try_emplace(key, fmt::format("p{}", position_names_.size())).first->second;
    const codegen::Position position{name, shape[i], place.guard, number_of({x, true})};
    positions_.try_emplace(name, make(position, DType::Int64, {given}));
    result.index.push_back(Sym::index(name, shape[i] + 1));
    result.guard = result.guard * non_negative(shape[i] - 1 - result.index.back());
  }
  return result;
}

codegen::Address Evaluator::address(Value x, const Place& place) {
  const auto [own, source] = trace(x, place);
  const Value base = memory_.host[own] ? memory_.host[own] : own;
  if (!memory_.is_stored[base]) bug("the operand {} has no buffer", base);
  if (!contains(buffers_, base)) buffers_.push_back(base);
  const Syms& strides = memory_.strides[base];
  Shape shape = base->shape;
  if (memory_.spare[base] > 0)
    shape[memory_.minor_axis[base]] = shape[memory_.minor_axis[base]] + memory_.spare[base];
  const Sym offset = strides.empty() ? offset_of(source.index, shape, memory_.minor_axis[base])
                                     : std::inner_product(strides.begin(), strides.end(),
                                                          source.index.begin(), Sym());
  return {static_cast<int>(std::ranges::find(buffers_, base) - buffers_.begin()), offset,
          source.guard};
}

codegen::Store Evaluator::store(Value x, const Place& place, Expr value) {
  const codegen::Address target = address(x, place);
  const codegen::FaultNumber overflow = watch_rounding(x, value);
  return {target, std::move(value), positions_in({target.offset, target.guard}), overflow};
}

Expr Evaluator::make(codegen::ExprNode::Kind kind, DType type, Exprs operands) const {
  operands = concatenated(std::move(operands), positions_in(syms_of(kind)));
  return make_expr(std::move(kind), type, std::move(operands));
}

Expr Evaluator::choose(const Sym& condition, const Expr& a, const Expr& b) const {
  if (condition.is_constant()) return condition == 0 ? b : a;
  return codegen::compute(Opcode::Select, {make(codegen::Index{condition}, DType::Bool), a, b});
}

Exprs Evaluator::positions_in(const Syms& syms) const {
  Exprs used;
  for (const auto& [name, position] : positions_) {
    const auto uses = [&, &wanted = name](const Sym& sym) { return depends_on(sym, wanted); };
    if (std::ranges::any_of(syms, uses)) used.push_back(position);
  }
  return used;
}

}  // namespace ingot::jit
