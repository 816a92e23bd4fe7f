#include "jit/lower/formula.h"

#include <cmath>
#include <set>

#include "ir/vocabulary/conversions.h"

namespace ingot::jit {
namespace {

constexpr int64_t kMostTerms = 1024;

bool rearranges(Value x) { return x->is<Reshape, Broadcast, Transpose, Slice>(); }

/// The parts are alike.
Formula joined(const std::vector<Formula>& parts, Value whole) {
  Formula result{parts[0].value};
  for (size_t i = 0; i < parts[0].operands.size(); ++i) {
    result.operands.push_back(
        joined(transformed(parts, [&](const Formula& x) { return x.operands[i]; }), whole));
  }
  if (!result.operands.empty()) return result;
  const Values leaves = transformed(parts, [](const Formula& x) { return x.value; });
  const auto is_same_number = [&](Value x) {
    return uniform_value(x) && describe(x->op) == describe(leaves[0]->op);
  };
  if (std::ranges::all_of(leaves, is_same_number))
    return {whole->graph->add({leaves[0]->op, leaves[0]->type, whole->shape, {}})};
  return {concat(leaves, whole->as<Concat>()->axis)};
}

/// Whether it is a float of 16 bits or a flag that was read from other bytes.
bool is_field(Value x) {
  return (x->is(Opcode::Bitcast) && is_16_bit_float(x->type)) ||
         (x->is(Opcode::Cast) && x->type == DType::Bool);
}

Formula unfolded(Value x, int64_t& budget) {
  const bool is_plain = rearranges(x) || x->is<Concat, Elementwise>();
  if (--budget < 0 || !is_plain || x->is(Opcode::Copy) || is_quantized(x) || is_field(x))
    return {x};
  std::vector<Formula> parts =
      transformed(x->inputs, [&](Value input) { return unfolded(input, budget); });
  if (x->is<Elementwise>()) return {x, std::move(parts)};
  if (x->is<Concat>()) {
    const auto is_alike = [&](const Formula& other) { return other.is_like(parts[0]); };
    return std::ranges::all_of(parts, is_alike) ? joined(parts, x) : Formula{x};
  }
  parts[0].for_each_leaf(
      [&](Value& leaf) { leaf = x->graph->add({x->op, leaf->type, x->shape, {leaf}}); });
  return std::move(parts[0]);
}

/// Whether all of a constant's elements are among the integers that `type` holds.
bool is_literal_within(Value x, DType type) {
  if (rearranges(x)) return is_literal_within(x->inputs[0], type);
  if (x->is<Concat>())
    return std::ranges::all_of(x->inputs, [&](Value y) { return is_literal_within(y, type); });
  const auto range = integers_in(type);
  return x->is<Literal>() && std::ranges::all_of(x->as<Literal>()->elements, [&](const Element& e) {
           const std::optional<Scalar> known = to_scalar(e);
           const double number = known ? as_double(*known) : NAN;
           return number == std::floor(number) && number >= range.first && number <= range.second;
         });
}

std::optional<Affine> as_steps(const Formula& steps) {
  if (const Value codes = codes_read_by(steps)) return Affine{codes, {}, {}};
  if (steps.is(Opcode::Cast) && steps.operands[0].value->type == DType::Int32)
    return as_steps(steps.operands[0]);
  const Value codes = steps.is(Opcode::Sub) ? codes_read_by(steps.operands[0]) : Value();
  if (!codes) return std::nullopt;
  const Formula& zero = steps.operands[1];
  if (uniform_value(zero.evaluated()) == 0) return Affine{codes, {}, {}};
  if (is_code(codes->type) && !is_integer_code(codes->type)) return std::nullopt;
  const Value zeros = codes_read_by(zero);
  const bool is_whole = zeros ? zeros->type == codes->type
                              : zero.operands.empty() && is_literal_within(zero.value, codes->type);
  return is_whole ? std::optional(Affine{codes, zero, {}}) : std::nullopt;
}

}  // namespace

bool Formula::is_like(const Formula& other) const {
  return value->type == other.value->type &&
         std::ranges::equal(operands, other.operands, &Formula::is_like) &&
         (operands.empty() || other.value->is(value->as<Elementwise>()->opcode));
}

void Formula::for_each_leaf(const std::function<void(Value&)>& visit) {
  if (operands.empty()) visit(value);
  for (Formula& operand : operands) operand.for_each_leaf(visit);
}

Values Formula::leaves() const {
  Values all = operands.empty() ? Values{value} : Values();
  for (const Formula& operand : operands) all = concatenated(std::move(all), operand.leaves());
  return all;
}

Value Formula::evaluated() const {
  if (operands.empty()) return value;
  const Values inputs = transformed(operands, std::mem_fn(&Formula::evaluated));
  return value->graph->add({value->op, value->type, inputs[0]->shape, inputs});
}

Value codes_read_by(const Formula& formula) {
  const Values leaves = formula.leaves();
  const auto codes = std::ranges::find_if(leaves, is_quantized);
  const bool reads =
      codes != leaves.end() && formula.evaluated() == converted(*codes, formula.value->type);
  return reads ? *codes : Value();
}

bool is_quantized(Value x) {
  if (x->is(Opcode::Bitcast) && is_code(x->inputs[0]->type)) return false;
  return size_of(x->type) == 1 && x->type != DType::Bool;
}

Digest quantization_of(Value x) {
  Hasher steps;
  bool has_codes = false;
  std::set<int> seen;
  for (Values unvisited{x}; !unvisited.empty();) {
    const Value next = unvisited.back();
    unvisited.pop_back();
    if (!seen.insert(next->id).second) continue;
    has_codes = has_codes || is_quantized(next);
    if (is_quantized(next) || is_field(next)) {
      steps.add(static_cast<int64_t>(next->type));
    } else if (rearranges(next) || next->is<Elementwise>()) {
      if (const auto* op = next->as<Elementwise>()) steps.add(static_cast<int64_t>(op->opcode));
      unvisited = concatenated(std::move(unvisited), next->inputs);
    }
  }
  return has_codes ? steps.digest() : Digest();
}

std::optional<Formula> formula_of(Value x) {
  int64_t budget = kMostTerms;
  Formula formula = unfolded(x, budget);
  if (budget < 0 || std::ranges::none_of(formula.leaves(), is_quantized)) return std::nullopt;
  return formula;
}

std::optional<Affine> as_affine(const Formula& formula) {
  if (formula.is(Opcode::Cast) && is_float(formula.value->type) &&
      is_float(formula.operands[0].value->type)) {
    return as_affine(formula.operands[0]);
  }
  if (!formula.is(Opcode::Mul) || !is_float(formula.value->type)) return as_steps(formula);
  std::optional<Affine> affine = as_steps(formula.operands[0]);
  if (affine) affine->scale = formula.operands[1];
  return affine;
}

bool changes_with(Value x, const Place& place, const std::string& name) {
  const auto uses = [&](const Sym& sym) { return depends_on(sym, name); };
  const auto [base, source] = trace(x, place);
  if (uses(source.guard)) return true;
  if (!base->is<Concat>()) return !uniform_value(base) && std::ranges::any_of(source.index, uses);
  return std::ranges::any_of(count_up(0, std::ssize(base->inputs)),
                             [&, &whole = base, &at = source](int64_t i) {
                               return changes_with(whole->inputs[i], source_of(whole, at, i), name);
                             });
}

int64_t run_length(Value x, int64_t axis) {
  if (!x->dim(axis).is_constant()) return 1;
  const int64_t extent = x->dim(axis).constant();
  Syms index = any_index(x);
  for (int64_t run = 1; run < extent; run *= 2) {
    index[axis] = Sym::index("#run", ceil_div(extent, 2 * run)) * (2 * run) +
                  Sym::index("#within", std::min(2 * run, extent));
    if (changes_with(x, {index}, "#within")) return run;
  }
  return extent;
}

Value without_repeats(Formula formula) {
  const Values leaves = formula.leaves();
  for (int64_t axis = 0; axis < leaves[0]->rank(); ++axis) {
    const auto changes = [&](Value x) {
      return changes_with(x, {any_index(x)}, "#" + std::to_string(axis));
    };
    if (std::ranges::any_of(leaves, changes)) continue;
    formula.for_each_leaf([&](Value& leaf) { leaf = slice(leaf, axis, 0, 1); });
  }
  return formula.evaluated();
}

}  // namespace ingot::jit
