// It needs to know no scheme by name: each leaf of the formula is stored with nothing to spare.
#include "jit/lower/operations.h"

#include "ir/vocabulary/idioms.h"
#include "jit/lower/formula.h"

namespace ingot::jit {
namespace {

constexpr int64_t kWordBits = 32;

int64_t bits_of(DType type) {
  if (type == DType::Bool) return 1;
  return is_code(type) && kWordBits % code_bits(type) == 0 ? code_bits(type) : 8 * size_of(type);
}

/// How a leaf's rows are interleaved in memory, so that a kernel's lanes read adjacent bytes.
struct Panels {
  int64_t rows;
  int64_t depth;  ///< How many of the formula's elements a row has, side by side.
};

/// A CPU's vectors run across rows. A warp reads eight rows, with 32 elements of one in each lane.
Panels panels_for(const codegen::Target& target) {
  return target.is_gpu() ? Panels{8, 128} : Panels{target.vector_bytes / 4, 1};
}

/// Each element of `x` stands for `run` of the formula's.
Value in_panels(Value x, int64_t run, const Panels& panels) {
  const int64_t axis = x->rank() - 2;
  const int64_t together = std::max<int64_t>(panels.depth / run, 1);
  if (x->dim(axis) % panels.rows != 0 || x->dim(-1) % together != 0 || x->dim(-1) == together)
    return copy(x);
  const Value tiles = with_axes_as(
      x, axis, 2, {x->dim(axis) / panels.rows, panels.rows, x->dim(-1) / together, together});
  return reshape(move_axis(copy(move_axis(tiles, axis + 1, axis + 2)), axis + 2, axis + 1),
                 x->shape);
}

/// Neighbours lie in the two halves of a word, where one mask makes them a pair of 16-bit numbers.
int64_t shift_of(int64_t place, int64_t bits) {
  return place / 2 * bits + place % 2 * kWordBits / 2;
}

/// Stores `x`, with its last axis in words if its elements are less than bytes.
Value stored(Value x, int64_t run, const Panels& panels) {
  const int64_t bits = bits_of(x->type);
  if (bits >= 8) return in_panels(x, run, panels);
  const auto retyped = x->type == DType::Bool ? ir::cast : ir::bitcast;
  const int64_t last = x->rank() - 1;
  const int64_t share = kWordBits / bits;
  const Sym count = ceil_div(x->dim(last), Sym(share));
  const Value shifts = literal(
      *x->graph, DType::UInt32, {share / 2, 2},
      transformed(count_up(0, share), [&](int64_t i) { return Element(shift_of(i, bits)); }));
  const Value codes = with_axes_as(window_on(retyped(x, DType::UInt8), last, 0, count * share),
                                   last, 1, {count, share / 2, 2});
  const Value placed =
      elementwise(Opcode::ShiftLeft, {bits_in(cast(codes, DType::UInt32), 0, bits), shifts});
  const Value words = without_axes(sum(placed, {last + 1, last + 2}), {last + 1, last + 2});
  const Value spread = with_axes_as(in_panels(words, run * share, panels), last + 1, 0, {1, 1});
  const Value fields = bits_in(elementwise(Opcode::ShiftRight, {spread, shifts}), 0, bits);
  return slice(with_axes_as(retyped(cast(fields, DType::UInt8), x->type), last, 3, {count * share}),
               last, 0, x->dim(last));
}

struct Compact {
  Value value;
  int64_t bits = 0;  ///< That it takes in memory.
};

/// `x`, with one element of each run stored.
Compact compact(Value x, const Panels& panels) {
  if (uniform_value(x)) return {x};
  const Ints runs =
      transformed(count_up(0, x->rank()), [&](int64_t axis) { return run_length(x, axis); });
  Value y = x;
  for (int64_t axis = 0; axis < x->rank(); ++axis)
    y = slice(y, axis, 0, ceil_div(x->dim(axis), Sym(runs[axis])), runs[axis]);
  const int64_t bits = product(y->shape).constant() * bits_of(x->type);
  y = stored(y, runs.back(), panels);
  for (int64_t axis = 0; axis < x->rank(); ++axis)
    y = slice(repeat_each(y, axis, runs[axis]), axis, 0, x->dim(axis));
  return {y, bits};
}

/// (low + 16 · high − zero) · scale + offset. All but the first and the scale may be null.
struct Terms {
  Value low;
  Value high;
  Value zero;
  const Formula* scale = nullptr;
  const Formula* offset = nullptr;
  bool subtracts_offset = false;
};

/// Finds the first three in `steps`.
bool find_codes(const Formula& steps, Terms& terms) {
  if (const std::optional<Affine> plain = as_affine(steps); plain && !plain->scale) {
    terms.low = plain->codes;
    if (plain->zero) terms.zero = cast(plain->zero->evaluated(), DType::Float32);
    return true;
  }
  if (steps.is(Opcode::Sub)) terms.zero = steps.operands[1].value;
  const Formula& whole = terms.zero ? steps.operands[0] : steps;
  if (!whole.is(Opcode::Add) || !whole.operands[1].is(Opcode::Mul)) return false;
  const std::vector<Formula>& factors = whole.operands[1].operands;
  terms.low = codes_read_by(whole.operands[0]);
  terms.high =
      factors[0].is(Opcode::Cast) ? factors[0].operands[0].value : codes_read_by(factors[0]);
  return terms.low && terms.low->type == DType::UInt4 && terms.high &&
         uniform_value(factors[1].value) == 16 &&
         (terms.high->type == DType::Bool || terms.high->type == DType::UInt2) &&
         (!terms.zero || uniform_value(terms.zero) == 8 << bits_of(terms.high->type));
}

std::optional<Terms> terms_of(const Formula& formula) {
  if (!formula.is(Opcode::Cast) || formula.operands[0].value->type != DType::Float32)
    return std::nullopt;
  Terms terms;
  const Formula* product = formula.operands.data();
  if (product->is(Opcode::Add) || product->is(Opcode::Sub)) {
    terms.subtracts_offset = product->is(Opcode::Sub);
    terms.offset = &product->operands[1];
    product = product->operands.data();
  }
  if (!product->is(Opcode::Mul) || !find_codes(product->operands[0], terms)) return std::nullopt;
  terms.scale = &product->operands[1];
  return terms;
}

/// Whether `type` holds it exactly; or for float16, whether it is one of those times a byte.
bool suits_as_factor(const Formula& x, DType type) {
  if (const std::optional<double> number = uniform_value(x.value))
    return as_double(convert(*number, type)) == *number;
  if (x.is(Opcode::Mul) && type == DType::Float16) {
    const Value times = codes_read_by(x.operands[1]);
    return times && !is_code(times->type) && x.operands[0].is(Opcode::Cast) &&
           suits_as_factor(x.operands[0], type);
  }
  return x.is(Opcode::Cast) && x.operands[0].value->type == type;
}

/// `formula` is not compact yet, and `packed` is.
std::optional<Nibbles> as_nibbles(const Formula& formula, const Formula& packed) {
  const DType type = formula.value->type;
  const std::optional<Terms> given = is_16_bit_float(type) ? terms_of(formula) : std::nullopt;
  if (!given || (given->low->type != DType::UInt4 && given->low->type != DType::Int4))
    return std::nullopt;
  const int64_t last = last_axis(given->low);
  const auto fills_words = [&](Value x) {
    return x == given->low || x == given->high ? run_length(x, last) == 1
                                               : run_length(x, last) % 8 == 0;
  };
  if (given->low->dim(last).divisor() % 8 != 0 || !suits_as_factor(*given->scale, type) ||
      (given->offset != nullptr && !suits_as_factor(*given->offset, type)) ||
      !std::ranges::all_of(formula.leaves(), fills_words)) {
    return std::nullopt;
  }
  const Terms terms = *terms_of(packed);
  const auto all = [&](double number) {
    return filled(*terms.low->graph, DType::Float32, terms.low->shape, number);
  };
  const Value offset = terms.offset != nullptr ? terms.offset->evaluated() : all(-0.0);
  return Nibbles{terms.low, terms.high, terms.zero ? terms.zero : all(0), terms.scale->evaluated(),
                 terms.subtracts_offset ? -offset : offset};
}

}  // namespace

Value packed(Value leaf, const codegen::Target& target) {
  return compact(leaf, panels_for(target)).value;
}

Value keep_packed(Value x, int64_t axis, const codegen::Target& target, Layouts& layouts) {
  if (x->is<Broadcast>())
    return broadcast_to(keep_packed(x->inputs[0], axis, target, layouts), x->shape);
  if (x->rank() < 2 || contains(x->shape, Sym(0))) return x;
  const std::optional<Formula> given = formula_of(move_axis(x, axis, last_axis(x)));
  if (!given) return x;

  Formula formula = *given;
  std::map<int, Value> compacted;
  int64_t bits = 0;
  formula.for_each_leaf([&](Value& leaf) {
    Value& known = compacted[leaf->id];
    if (!known) {
      const Compact made = compact(leaf, panels_for(target));
      known = made.value;
      bits += made.bits;
    }
    leaf = known;
  });
  if (bits >= product(x->shape).constant() * 8 * size_of(x->type)) return x;
  const Value y = formula.evaluated();
  if (!base_of(y)->is<Elementwise>() || base_of(y)->is(Opcode::Copy)) return x;
  layouts.expand_in_registers(
      base_of(y), y == base_of(y) && target.is_gpu() ? as_nibbles(*given, formula) : std::nullopt);
  return move_axis(y, last_axis(x), axis);
}

}  // namespace ingot::jit
