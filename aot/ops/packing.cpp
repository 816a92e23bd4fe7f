// Small integers that lie side by side in bytes and words.

#include <bit>

#include "aot/operators.h"
#include "aot/ops/conversions.h"
#include "aot/ops/idioms.h"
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

/// The blocks of GGUF's formats, one in each row. Every field comes as int32s or as float32s.
class Blocks {
 public:
  explicit Blocks(Value rows) : rows_(rows) {}

  [[nodiscard]] Value bytes(int64_t start, int64_t count) const {
    return cast(slice(rows_, 1, start, count), DType::Int32);
  }
  [[nodiscard]] Value signed_bytes(int64_t start, int64_t count) const {
    return cast(cast(bytes(start, count), DType::Int8), DType::Int32);
  }

  [[nodiscard]] Value half(int64_t start) const {
    return widened(
        bitcast(cast(bytes(start, 1) + bytes(start + 1, 1) * 256, DType::UInt16), DType::Float16));
  }

  /// Each `run` of the bytes gives its lowest `bits` bits first, then the next, and so on.
  [[nodiscard]] Value fields(int64_t start, int64_t count, int64_t run, int64_t bits) const {
    const Value runs = with_axes_as(bytes(start, count), 1, 1, {count / run, 1, run});
    const Value shifts =
        cast(count_along(*rows_->graph, 8 / bits, 0, 2), DType::Int32) * static_cast<double>(bits);
    return with_axes_as(bits_in(elementwise(Opcode::ShiftRight, {runs, shifts}), 0, bits), 1, 3,
                        {count * 8 / bits});
  }

  [[nodiscard]] Value nibbles(int64_t start) const { return fields(start, 16, 16, 4); }
  [[nodiscard]] Value five_bits(int64_t start) const {
    return nibbles(start + 4) + fields(start, 4, 1, 1) * 16;
  }

  /// Eight scales or minimums of 6 bits, which share 12 bytes.
  [[nodiscard]] Value six_bits(int64_t which) const {
    const Value first = bytes(4 + 4 * which, 4);
    return concat(
        {bits_in(first, 0, 6), bits_in(bytes(12, 4), 4 * which, 4) + bits_in(first, 6, 2) * 16}, 1);
  }

 private:
  Value rows_;
};

Value real(Value x) { return cast(x, DType::Float32); }

/// A block's factor times that of each of its parts, for each of 256 elements.
Value scales(Value block, Value parts) {
  return repeat_each(block * real(parts), 1, 256 / parts->dim(1).constant());
}

Value with_minimums(const Blocks& b, Value codes) {
  return scales(b.half(0), b.six_bits(0)) * real(codes) - scales(b.half(2), b.six_bits(1));
}

Value from_levels(Value codes) {
  const Syms levels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  return real(
      take(literal(*codes->graph, DType::Int32, {16}, {levels.begin(), levels.end()}), 0, codes));
}

Value from_code(Value x, DType type) {
  return converted(bitcast(cast(x, DType::UInt8), type), DType::Float32);
}

struct Format {
  std::string_view name;
  int64_t elements;
  int64_t bytes;
  Value (*decode)(const Blocks& b);
};

constexpr auto kFormats = std::to_array<Format>({
    {"gguf:q4_0", 32, 18, [](const Blocks& b) { return b.half(0) * real(b.nibbles(2) - 8); }},
    {"gguf:q4_1", 32, 20,
     [](const Blocks& b) { return b.half(0) * real(b.nibbles(4)) + b.half(2); }},
    {"gguf:q5_0", 32, 22, [](const Blocks& b) { return b.half(0) * real(b.five_bits(2) - 16); }},
    {"gguf:q5_1", 32, 24,
     [](const Blocks& b) { return b.half(0) * real(b.five_bits(4)) + b.half(2); }},
    {"gguf:q8_0", 32, 34, [](const Blocks& b) { return b.half(0) * real(b.signed_bytes(2, 32)); }},
    {"gguf:q8_1", 32, 36, [](const Blocks& b) { return b.half(0) * real(b.signed_bytes(4, 32)); }},
    {"gguf:iq4_nl", 32, 18, [](const Blocks& b) { return b.half(0) * from_levels(b.nibbles(2)); }},
    {"gguf:mxfp4", 32, 17,
     [](const Blocks& b) {
       return from_code(b.bytes(0, 1), DType::Float8E8M0) *
              from_code(b.nibbles(1), DType::Float4E2M1);
     }},
    {"gguf:q2_k", 256, 84,
     [](const Blocks& b) {
       return scales(b.half(80), bits_in(b.bytes(0, 16), 0, 4)) * real(b.fields(16, 64, 32, 2)) -
              scales(b.half(82), bits_in(b.bytes(0, 16), 4, 4));
     }},
    {"gguf:q3_k", 256, 110,
     [](const Blocks& b) {
       return scales(b.half(108), b.fields(96, 8, 8, 4) + b.fields(104, 4, 4, 2) * 16 - 32) *
              real(b.fields(32, 64, 32, 2) + b.fields(0, 32, 32, 1) * 4 - 4);
     }},
    {"gguf:q4_k", 256, 144,
     [](const Blocks& b) { return with_minimums(b, b.fields(16, 128, 32, 4)); }},
    {"gguf:q5_k", 256, 176,
     [](const Blocks& b) {
       return with_minimums(b, b.fields(48, 128, 32, 4) + b.fields(16, 32, 32, 1) * 16);
     }},
    {"gguf:q6_k", 256, 210,
     [](const Blocks& b) {
       return scales(b.half(208), b.signed_bytes(192, 16)) *
              real(b.fields(0, 128, 64, 4) + b.fields(128, 64, 32, 2) * 16 - 32);
     }},
});

Value dequantize_blocks(Call& call) {
  check(call.has("format"), "the attribute 'format' is missing");
  const std::string name = call.choice(
      "format", transformed(kFormats, [](const Format& f) { return std::string(f.name); }));
  const Format& format = *std::ranges::find(kFormats, name, &Format::name);
  const auto shape = call.attribute<Ints>("shape");
  check(!shape.empty() && shape.back() % format.elements == 0,
        "its rows must be whole blocks of {}", format.elements);
  check(call.input(0)->type == DType::UInt8, "it takes uint8");
  const Blocks blocks(
      reshape(call.input(0), {element_count(shape) / format.elements, format.bytes}));
  return cast(reshape(format.decode(blocks), {shape.begin(), shape.end()}),
              call.type("output_dtype", DType::Float32));
}

}  // namespace

Operators packing_operators() {
  return {
      {"DequantizePacked", dequantize_blocks,
       "GGUF's q4_0, q4_1, q5_0, q5_1, q8_0, q8_1, q2_k to q6_k, iq4_nl and mxfp4"},
      {"Pack", pack},
      {"Unpack", unpack},
  };
}

}  // namespace ingot::aot
