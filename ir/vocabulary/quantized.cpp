#include "ir/vocabulary/conversions.h"

#include "ir/vocabulary/idioms.h"

namespace ingot::ir {
namespace {

/// The blocks of GGUF's formats, one in each row. Every field comes as int32s or as float32s.
class Blocks {
 public:
  explicit Blocks(Value rows) : rows_(rows) {}

  [[nodiscard]] Value bytes(int64_t start, int64_t count) const {
    return cast(slice(rows_, 1, start, count), DType::Int32);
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

  /// Eight scales or minimums of 6 bits, which share 12 bytes.
  [[nodiscard]] Value six_bits(int64_t which) const {
    const Value first = bytes(4 + 4 * which, 4);
    return concat(
        {bits_in(first, 0, 6), bits_in(bytes(12, 4), 4 * which, 4) + bits_in(first, 6, 2) * 16}, 1);
  }

 private:
  Value rows_;
};

// A format's arithmetic starts from fields in their own narrow types, which tells a JIT how little
// it takes to keep them.

Value as_code(Value field, DType type) { return bitcast(cast(field, DType::UInt8), type); }
Value number_in(Value field, DType type) {
  return converted(is_code(type) ? as_code(field, type) : cast(field, type), DType::Float32);
}
Value four_bits(Value field) { return number_in(field, DType::UInt4); }
Value two_bits(Value field) { return number_in(field, DType::UInt2); }
Value one_bit(Value field) { return number_in(field, DType::Bool); }
Value unsigned_byte(Value field) { return number_in(field, DType::UInt8); }
Value signed_byte(Value field) { return number_in(field, DType::Int8); }

Value five_bits(const Blocks& b, int64_t start) {
  return four_bits(b.nibbles(start + 4)) + one_bit(b.fields(start, 4, 1, 1)) * 16;
}

/// A block's factor times that of each of its parts, for each of 256 elements.
Value scales(Value block, Value parts) {
  return repeat_each(block * parts, 1, 256 / parts->dim(1).constant());
}

Value with_minimums(const Blocks& b, Value codes) {
  return codes * scales(b.half(0), unsigned_byte(b.six_bits(0))) -
         scales(b.half(2), unsigned_byte(b.six_bits(1)));
}

using Levels = std::array<int, 16>;
constexpr Levels kUnevenLevels{-127, -104, -83, -65, -49, -35, -22, -10,
                               1,    13,   25,  38,  53,  69,  89,  113};

/// The table is four constants of four bytes each, and so takes no memory.
Value from_levels(Value field, const Levels& levels) {
  const Value code = cast(bitcast(as_code(field, DType::UInt4), DType::UInt8), DType::UInt32);
  const auto word = [&](int first) {
    double bytes = 0;
    for (int i = 3; i >= 0; --i) bytes = bytes * 256 + levels[first + i] + 128;
    return scalar_like(code, bytes);
  };
  const auto below = [&](int limit) { return less(code, scalar_like(code, limit)); };
  const Value four =
      where(below(8), where(below(4), word(0), word(4)), where(below(12), word(8), word(12)));
  const Value level =
      bits_in(elementwise(Opcode::ShiftRight, {four, bits_in(code, 0, 2) * 8}), 0, 8);
  return bitcast(level + 0x4B000000, DType::Float32) - (0x1p23 + 128);
}

/// GGUF's has no negative zero.
Value from_float4(Value field) {
  return number_in(or_zero(unary(Opcode::Not, equal(field, scalar_like(field, 8))), field),
                   DType::Float4E2M1);
}

Value from_mxfp4(const Blocks& b) {
  return from_float4(b.nibbles(1)) * number_in(b.bytes(0, 1), DType::Float8E8M0);
}

Value from_nvfp4(const Blocks& b) {
  const Value bytes = b.bytes(0, 4);
  const Value sizes =
      or_zero(unary(Opcode::Not, equal(bytes, scalar_like(bytes, 0x7F))), bits_in(bytes, 0, 7));
  return from_float4(b.fields(4, 32, 8, 4)) *
         repeat_each(number_in(sizes, DType::Float8E4M3FN), 1, 16);
}

struct Format : BlockFormat {
  Value (*decode)(const Blocks& b);
};

constexpr auto kFormats = std::to_array<Format>({
    {{"gguf:q4_0", 32, 18},
     [](const Blocks& b) { return (four_bits(b.nibbles(2)) - 8) * b.half(0); }},
    {{"gguf:q4_1", 32, 20},
     [](const Blocks& b) { return four_bits(b.nibbles(4)) * b.half(0) + b.half(2); }},
    {{"gguf:q5_0", 32, 22}, [](const Blocks& b) { return (five_bits(b, 2) - 16) * b.half(0); }},
    {{"gguf:q5_1", 32, 24},
     [](const Blocks& b) { return five_bits(b, 4) * b.half(0) + b.half(2); }},
    {{"gguf:q8_0", 32, 34},
     [](const Blocks& b) { return signed_byte(b.bytes(2, 32)) * b.half(0); }},
    {{"gguf:q8_1", 32, 36},
     [](const Blocks& b) { return signed_byte(b.bytes(4, 32)) * b.half(0); }},
    {{"gguf:iq4_nl", 32, 18},
     [](const Blocks& b) { return from_levels(b.nibbles(2), kUnevenLevels) * b.half(0); }},
    {{"gguf:iq4_xs", 256, 136},
     [](const Blocks& b) {
       return from_levels(b.fields(8, 128, 16, 4), kUnevenLevels) *
              scales(b.half(0), signed_byte(b.fields(4, 4, 1, 4) + b.fields(2, 2, 1, 2) * 16 - 32));
     }},
    {{"gguf:mxfp4", 32, 17}, from_mxfp4},
    {{"gguf:nvfp4", 64, 36}, from_nvfp4},
    {{"gguf:q2_k", 256, 84},
     [](const Blocks& b) {
       return two_bits(b.fields(16, 64, 32, 2)) *
                  scales(b.half(80), four_bits(bits_in(b.bytes(0, 16), 0, 4))) -
              scales(b.half(82), four_bits(bits_in(b.bytes(0, 16), 4, 4)));
     }},
    {{"gguf:q3_k", 256, 110},
     [](const Blocks& b) {
       return (two_bits(b.fields(32, 64, 32, 2)) + one_bit(b.fields(0, 32, 32, 1)) * 4 - 4) *
              scales(b.half(108),
                     signed_byte(b.fields(96, 8, 8, 4) + b.fields(104, 4, 4, 2) * 16 - 32));
     }},
    {{"gguf:q4_k", 256, 144},
     [](const Blocks& b) { return with_minimums(b, four_bits(b.fields(16, 128, 32, 4))); }},
    {{"gguf:q5_k", 256, 176},
     [](const Blocks& b) {
       return with_minimums(
           b, four_bits(b.fields(48, 128, 32, 4)) + one_bit(b.fields(16, 32, 32, 1)) * 16);
     }},
    {{"gguf:q6_k", 256, 210},
     [](const Blocks& b) {
       return (four_bits(b.fields(0, 128, 64, 4)) + two_bits(b.fields(128, 64, 32, 2)) * 16 - 32) *
              scales(b.half(208), signed_byte(b.bytes(192, 16)));
     }},
});

const Format& format_named(std::string_view name) {
  const auto* found = std::ranges::find(kFormats, name, &Format::name);
  if (found == kFormats.end())
    fail(Fault::Unsupported, "blocks of the format '{}' are unknown to this version: update Ingot",
         name);
  return *found;
}

}  // namespace

Names block_formats() {
  return transformed(kFormats, [](const Format& format) { return std::string(format.name); });
}

const BlockFormat& block_format(std::string_view name) { return format_named(name); }

Value spell_out(const DecodeBlocks& op, Value blocks) {
  return format_named(op.format).decode(Blocks(blocks));
}

Value spell_out(const Dequantize& op, const Values& inputs) {
  const Sym& length = inputs[0]->dim(op.axis);
  const auto for_each_code = [&](Value x) {
    x = converted(x, DType::Float32);
    if (x->rank() == 0 || x->dim(op.axis) == 1) return x;
    return slice(repeat_each(x, op.axis, op.block), op.axis, 0, length);
  };
  Value steps = converted(inputs[0], DType::Float32);
  if (inputs.size() > 2) steps = steps - for_each_code(inputs[2]);
  return steps * for_each_code(inputs[1]);
}

}  // namespace ingot::ir
