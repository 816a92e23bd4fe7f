// No scheme is known here by name. Views and concats are moved beneath the arithmetic, which leaves
// a formula over tensors of one shape, and each of those is stored with nothing to spare.
#include "jit/packed_weights.h"

#include "aot/ops/idioms.h"

namespace ingot::jit {
namespace {

constexpr int64_t kWordBits = 32;
constexpr int64_t kMostTerms = 1024;

bool rearranges(Value x) { return x->is<Reshape, Broadcast, Transpose, Slice>(); }

/// Whether its elements are codes or small integers, as opposed to a step in reading those.
bool is_quantized(Value x) {
  if (x->is(Opcode::Bitcast) && is_code(x->inputs[0]->type)) return false;
  return size_of(x->type) == 1 && x->type != DType::Bool;
}

int64_t bits_of(DType type) {
  return is_code(type) && kWordBits % code_bits(type) == 0 ? code_bits(type) : 8 * size_of(type);
}

struct Formula {
  Value value;  ///< A leaf, or a node whose operation is applied to the operands.
  std::vector<Formula> operands{};

  [[nodiscard]] bool is_like(const Formula& other) const {
    return value->type == other.value->type &&
           std::ranges::equal(operands, other.operands, &Formula::is_like) &&
           (operands.empty() || other.value->is(value->as<Elementwise>()->opcode));
  }

  void for_each_leaf(const std::function<void(Value&)>& visit) {
    if (operands.empty()) visit(value);
    for (Formula& operand : operands) operand.for_each_leaf(visit);
  }

  [[nodiscard]] Value evaluated() const {
    if (operands.empty()) return value;
    const Values inputs = transformed(operands, std::mem_fn(&Formula::evaluated));
    return value->graph->add({value->op, value->type, inputs[0]->shape, inputs});
  }
};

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

Formula formula_of(Value x, int64_t& budget) {
  const bool is_plain = rearranges(x) || x->is<Concat, Elementwise>();
  if (--budget < 0 || !is_plain || x->is(Opcode::Copy) || is_quantized(x)) return {x};
  std::vector<Formula> parts =
      transformed(x->inputs, [&](Value input) { return formula_of(input, budget); });
  if (x->is<Elementwise>()) return {x, std::move(parts)};
  if (x->is<Concat>()) {
    const auto is_alike = [&](const Formula& other) { return other.is_like(parts[0]); };
    return std::ranges::all_of(parts, is_alike) ? joined(parts, x) : Formula{x};
  }
  parts[0].for_each_leaf(
      [&](Value& leaf) { leaf = x->graph->add({x->op, leaf->type, x->shape, {leaf}}); });
  return std::move(parts[0]);
}

/// Whether the element at `place` may change with the index variable `name`.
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

/// The length of the runs of equal elements along `axis`: all of it, or a power of two.
int64_t run_length(Value x, int64_t axis) {
  const int64_t extent = x->dim(axis).constant();
  Syms index = transformed(count_up(0, x->rank()), [&](int64_t i) {
    return Sym::index("#" + std::to_string(i), x->dim(i));
  });
  for (int64_t run = 1; run < extent; run *= 2) {
    index[axis] = Sym::index("#run", ceil_div(extent, 2 * run)) * (2 * run) +
                  Sym::index("#within", std::min(2 * run, extent));
    if (changes_with(x, {index}, "#within")) return run;
  }
  return extent;
}

/// Stores `x`, with its last axis in words if its elements are less than bytes.
Value stored(Value x) {
  const int64_t bits = bits_of(x->type);
  if (bits >= 8) return copy(x);
  const int64_t last = x->rank() - 1;
  const int64_t share = kWordBits / bits;
  const Sym count = ceil_div(x->dim(last), Sym(share));
  const Value codes = aot::window_on(bitcast(x, DType::UInt8), last, 0, count * share);
  Value words;
  for (int64_t i = 0; i < share; ++i) {
    const Value code = cast(slice(codes, last, i, count, share), DType::UInt32);
    const Value field = aot::bits_in(code, 0, bits) * static_cast<double>(int64_t{1} << i * bits);
    words = words ? words + field : field;
  }
  const Value shifts = cast(iota(*x->graph, {share}, 0), DType::UInt32) * static_cast<double>(bits);
  const Value fields = aot::bits_in(
      elementwise(Opcode::ShiftRight, {unsqueeze(copy(words), last + 1), shifts}), 0, bits);
  return slice(
      aot::with_axes_as(bitcast(cast(fields, DType::UInt8), x->type), last, 2, {count * share}),
      last, 0, x->dim(last));
}

struct Compact {
  Value value;
  int64_t bits = 0;  ///< That it takes in memory.
};

/// `x`, with one element of each run stored.
Compact compact(Value x) {
  if (uniform_value(x)) return {x};
  const Ints runs =
      transformed(count_up(0, x->rank()), [&](int64_t axis) { return run_length(x, axis); });
  Value y = x;
  for (int64_t axis = 0; axis < x->rank(); ++axis)
    y = slice(y, axis, 0, ceil_div(x->dim(axis), Sym(runs[axis])), runs[axis]);
  const int64_t bits = product(y->shape).constant() * bits_of(x->type);
  y = stored(y);
  for (int64_t axis = 0; axis < x->rank(); ++axis)
    y = slice(aot::repeat_each(y, axis, runs[axis]), axis, 0, x->dim(axis));
  return {y, bits};
}

}  // namespace

Value keep_packed(Value x, int64_t axis, Layouts& layouts) {
  if (x->is<Broadcast>()) return broadcast_to(keep_packed(x->inputs[0], axis, layouts), x->shape);
  if (x->rank() < 2 || contains(x->shape, Sym(0))) return x;
  int64_t budget = kMostTerms;
  Formula formula = formula_of(move_axis(x, axis, last_axis(x)), budget);
  bool has_codes = false;
  formula.for_each_leaf([&](Value leaf) { has_codes = has_codes || is_quantized(leaf); });
  if (!has_codes || budget < 0) return x;

  std::map<int, Value> compacted;
  int64_t bits = 0;
  formula.for_each_leaf([&](Value& leaf) {
    Value& known = compacted[leaf->id];
    if (!known) {
      const Compact made = compact(leaf);
      known = made.value;
      bits += made.bits;
    }
    leaf = known;
  });
  if (bits >= product(x->shape).constant() * 8 * size_of(x->type)) return x;
  const Value y = formula.evaluated();
  if (!base_of(y)->is<Elementwise>() || base_of(y)->is(Opcode::Copy)) return x;
  layouts.expand_in_registers(base_of(y));
  return move_axis(y, last_axis(x), axis);
}

Digest quantization_of(Value x) {
  Hasher steps;
  for (; rearranges(x) || x->is<Elementwise>(); x = x->inputs[0]) {
    if (is_quantized(x)) break;
    if (const auto* op = x->as<Elementwise>()) steps.add(static_cast<int64_t>(op->opcode));
  }
  return is_quantized(x) ? steps.add(static_cast<int64_t>(x->type)).digest() : Digest();
}

}  // namespace ingot::jit
