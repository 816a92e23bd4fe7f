// Small integers that lie side by side in bytes and words.

#include <bit>

#include "aot/operators.h"
#include "ir/vocabulary/conversions.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

/// Each group of digits is one number, of `bits` bits.
struct Groups {
  explicit Groups(Call& call) {
    check(call.has("bits") != call.has("radix") && call.has("radix") == call.has("group_size"),
          "it needs either bits, or a radix and a group_size");
    const int64_t given = call.integer("bits", 1);
    check(given >= 1 && given <= 8, "bits must be from 1 to 8");
    radix = call.integer("radix", int64_t{1} << given);
    size = call.integer("group_size", 1);
    check(radix >= 2 && radix <= 256 && size > 0,
          "the radix must be from 2 to 256, and a group not empty");
    int64_t power = 1;
    for (int64_t i = 0; i < size; ++i, power *= radix) {
      check(power <= INT64_MAX / radix, "a group does not fit in 63 bits");
      powers.emplace_back(Sym(power));
    }
    bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(power - 1)));
  }

  [[nodiscard]] Value place_values(Graph& graph) const {
    return literal(graph, DType::Int64, {size}, powers);
  }
  [[nodiscard]] Sym count(const Sym& digits) const { return ceil_div(digits, Sym(size)); }
  [[nodiscard]] Sym words(const Sym& digits, int64_t word_bits) const {
    return ceil_div(count(digits) * bits, Sym(word_bits));
  }

  int64_t radix;
  int64_t size;
  int64_t bits;
  std::vector<Element> powers;
};

/// The last axis as `count` rows of `size`, cut off or filled up with zeros.
Value in_rows(Value x, const Sym& count, int64_t size) {
  const int64_t last = x->rank() - 1;
  return with_axes_as(window_on(x, last, 0, count * size), last, 1, {count, size});
}

Value with_last_two_joined(Value x) {
  return with_axes_as(x, x->rank() - 2, 2, {x->dim(-2) * x->dim(-1)});
}

Value row_sums(Value x) { return without_axes(sum(x, {x->rank() - 1}), {x->rank() - 1}); }

/// The bits along the last axis, taken `from` to a number, as `count` numbers of `to` bits.
Value regrouped(Value x, int64_t from, const Sym& count, int64_t to) {
  const auto places = [&](int64_t bits) { return iota(*x->graph, {bits}, 0); };
  const Value bits =
      bits_in(elementwise(Opcode::ShiftRight, {unsqueeze(x, x->rank()), places(from)}), 0, 1);
  return row_sums(
      elementwise(Opcode::ShiftLeft, {in_rows(with_last_two_joined(bits), count, to), places(to)}));
}

int64_t bits_of_word(DType type) {
  check(type == DType::UInt8 || type == DType::UInt32, "words are uint8 or uint32, not {}", type);
  return 8 * size_of(type);
}

Value along_axis(Call& call, DType type, const std::function<Value(Value)>& change) {
  const Value x = call.input(0);
  const int64_t axis = checked_axis(call.integer("axis", -1), x->rank());
  const int64_t last = x->rank() - 1;
  return move_axis(cast(change(cast(move_axis(x, axis, last), DType::Int64)), type), last, axis);
}

Value pack(Call& call) {
  const Groups groups(call);
  const DType type = call.type("output_type", DType::UInt8);
  return along_axis(call, type, [&](Value x) {
    const Value numbers = row_sums(in_rows(x, groups.count(x->dim(-1)), groups.size) *
                                   groups.place_values(call.graph()));
    return regrouped(numbers, groups.bits, groups.words(x->dim(-1), bits_of_word(type)),
                     bits_of_word(type));
  });
}

Value unpack(Call& call) {
  const Groups groups(call);
  const int64_t word_bits = bits_of_word(call.input(0)->type);
  const Sym count = call.size(1);
  return along_axis(call, DType::UInt8, [&](Value x) {
    call.graph().require(equal(x->dim(-1), groups.words(count, word_bits)),
                         "{} words do not hold just {} codes", {x->dim(-1), count});
    const Value numbers =
        unsqueeze(regrouped(x, word_bits, groups.count(count), groups.bits), x->rank());
    const Value digits = elementwise(
        Opcode::Rem, {numbers / groups.place_values(call.graph()), size_like(x, groups.radix)});
    return slice(with_last_two_joined(digits), x->rank() - 1, 0, count);
  });
}

Value dequantize_blocks(Call& call) {
  check(call.has("format"), "the attribute 'format' is missing");
  const std::string name = call.choice("format", block_formats());
  const BlockFormat& format = block_format(name);
  const auto shape = call.attribute<Ints>("shape");
  check(!shape.empty() && shape.back() % format.elements == 0,
        "its rows must be whole blocks of {}", format.elements);
  check(call.input(0)->type == DType::UInt8, "it takes uint8");
  const int64_t count = element_count(shape) / format.elements;
  const Value blocks = reshape(call.input(0), {count, format.bytes});
  const Value y =
      call.graph().add({DecodeBlocks{name}, DType::Float32, {count, format.elements}, {blocks}});
  return cast(reshape(y, {shape.begin(), shape.end()}), call.type("output_dtype", DType::Float32));
}

}  // namespace

Operators packing_operators() {
  return {
      {"DequantizePacked", dequantize_blocks,
       "GGUF's q4_0, q4_1, q5_0, q5_1, q8_0, q8_1, q2_k to q6_k, iq4_nl, iq4_xs, mxfp4 and nvfp4"},
      {"Pack", pack},
      {"Unpack", unpack},
  };
}

}  // namespace ingot::aot
