// It needs to know no scheme by name: each leaf of the formula is stored with nothing to spare.
#include "jit/lower/operations.h"

#include "ir/vocabulary/idioms.h"
#include "jit/lower/formula.h"

namespace ingot::jit {
namespace {

constexpr int64_t kWordBits = 32;

int64_t bits_of(DType type) {
  return is_code(type) && kWordBits % code_bits(type) == 0 ? code_bits(type) : 8 * size_of(type);
}

/// The length of the runs of equal elements along `axis`: all of it, or a power of two.
int64_t run_length(Value x, int64_t axis) {
  const int64_t extent = x->dim(axis).constant();
  Syms index = any_index(x);
  for (int64_t run = 1; run < extent; run *= 2) {
    index[axis] = Sym::index("#run", ceil_div(extent, 2 * run)) * (2 * run) +
                  Sym::index("#within", std::min(2 * run, extent));
    if (changes_with(x, {index}, "#within")) return run;
  }
  return extent;
}

/// Neighbours lie in the two halves of a word, where one mask makes them a pair of 16-bit numbers.
int64_t shift_of(int64_t place, int64_t bits) {
  return place / 2 * bits + place % 2 * kWordBits / 2;
}

/// Stores `x`, with its last axis in words if its elements are less than bytes.
Value stored(Value x) {
  const int64_t bits = bits_of(x->type);
  if (bits >= 8) return copy(x);
  const int64_t last = x->rank() - 1;
  const int64_t share = kWordBits / bits;
  const Sym count = ceil_div(x->dim(last), Sym(share));
  const Value codes = window_on(bitcast(x, DType::UInt8), last, 0, count * share);
  Value words;
  for (int64_t i = 0; i < share; ++i) {
    const Value code = cast(slice(codes, last, i, count, share), DType::UInt32);
    const Value field =
        bits_in(code, 0, bits) * static_cast<double>(int64_t{1} << shift_of(i, bits));
    words = words ? words + field : field;
  }
  const Value shifts = literal(
      *x->graph, DType::UInt32, {share / 2, 2},
      transformed(count_up(0, share), [&](int64_t i) { return Element(shift_of(i, bits)); }));
  const Value spread = with_axes_as(copy(words), last + 1, 0, {1, 1});
  const Value fields = bits_in(elementwise(Opcode::ShiftRight, {spread, shifts}), 0, bits);
  return slice(with_axes_as(bitcast(cast(fields, DType::UInt8), x->type), last, 3, {count * share}),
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
    y = slice(repeat_each(y, axis, runs[axis]), axis, 0, x->dim(axis));
  return {y, bits};
}

/// `formula` is not compact yet, and `packed` is.
std::optional<Nibbles> as_nibbles(const Formula& formula, const Formula& packed) {
  const std::optional<Affine> affine = as_affine(formula);
  const DType type = formula.value->type;
  const bool rounds_once = formula.is(Opcode::Cast) && formula.operands[0].is(Opcode::Mul) &&
                           formula.operands[0].value->type == DType::Float32;
  if (!affine || !affine->scale || !rounds_once || !is_16_bit_float(type)) return std::nullopt;
  const Value codes = affine->codes;
  const int64_t last = last_axis(codes);
  const Formula& scale = *affine->scale;
  const std::optional<double> number = uniform_value(scale.value);
  const bool scale_fits = number ? as_double(convert(*number, type)) == *number
                                 : scale.is(Opcode::Cast) && scale.operands[0].value->type == type;
  const auto fills_words = [&](Value x) { return x == codes || run_length(x, last) % 8 == 0; };
  if ((codes->type != DType::UInt4 && codes->type != DType::Int4) || !scale_fits ||
      codes->dim(last).divisor() % 8 != 0 || run_length(codes, last) != 1 ||
      !std::ranges::all_of(formula.leaves(), fills_words)) {
    return std::nullopt;
  }
  const Affine parts = *as_affine(packed);
  return Nibbles{parts.codes,
                 parts.zero ? cast(parts.zero->evaluated(), DType::Float32)
                            : filled(*codes->graph, DType::Float32, codes->shape, 0.0),
                 parts.scale->evaluated()};
}

}  // namespace

Value keep_packed(Value x, int64_t axis, Layouts& layouts) {
  if (x->is<Broadcast>()) return broadcast_to(keep_packed(x->inputs[0], axis, layouts), x->shape);
  if (x->rank() < 2 || contains(x->shape, Sym(0))) return x;
  const std::optional<Formula> given = formula_of(move_axis(x, axis, last_axis(x)));
  if (!given) return x;

  Formula formula = *given;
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
  layouts.expand_in_registers(base_of(y),
                              y == base_of(y) ? as_nibbles(*given, formula) : std::nullopt);
  return move_axis(y, last_axis(x), axis);
}

}  // namespace ingot::jit
