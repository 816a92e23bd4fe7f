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

struct Format : BlockFormat {
  Value (*decode)(const Blocks& b);
};

constexpr auto kFormats = std::to_array<Format>({
    {{"gguf:q4_0", 32, 18}, [](const Blocks& b) { return b.half(0) * real(b.nibbles(2) - 8); }},
    {{"gguf:q4_1", 32, 20},
     [](const Blocks& b) { return b.half(0) * real(b.nibbles(4)) + b.half(2); }},
    {{"gguf:q5_0", 32, 22}, [](const Blocks& b) { return b.half(0) * real(b.five_bits(2) - 16); }},
    {{"gguf:q5_1", 32, 24},
     [](const Blocks& b) { return b.half(0) * real(b.five_bits(4)) + b.half(2); }},
    {{"gguf:q8_0", 32, 34},
     [](const Blocks& b) { return b.half(0) * real(b.signed_bytes(2, 32)); }},
    {{"gguf:q8_1", 32, 36},
     [](const Blocks& b) { return b.half(0) * real(b.signed_bytes(4, 32)); }},
    {{"gguf:iq4_nl", 32, 18},
     [](const Blocks& b) { return b.half(0) * from_levels(b.nibbles(2)); }},
    {{"gguf:mxfp4", 32, 17},
     [](const Blocks& b) {
       return from_code(b.bytes(0, 1), DType::Float8E8M0) *
              from_code(b.nibbles(1), DType::Float4E2M1);
     }},
    {{"gguf:q2_k", 256, 84},
     [](const Blocks& b) {
       return scales(b.half(80), bits_in(b.bytes(0, 16), 0, 4)) * real(b.fields(16, 64, 32, 2)) -
              scales(b.half(82), bits_in(b.bytes(0, 16), 4, 4));
     }},
    {{"gguf:q3_k", 256, 110},
     [](const Blocks& b) {
       return scales(b.half(108), b.fields(96, 8, 8, 4) + b.fields(104, 4, 4, 2) * 16 - 32) *
              real(b.fields(32, 64, 32, 2) + b.fields(0, 32, 32, 1) * 4 - 4);
     }},
    {{"gguf:q4_k", 256, 144},
     [](const Blocks& b) { return with_minimums(b, b.fields(16, 128, 32, 4)); }},
    {{"gguf:q5_k", 256, 176},
     [](const Blocks& b) {
       return with_minimums(b, b.fields(48, 128, 32, 4) + b.fields(16, 32, 32, 1) * 16);
     }},
    {{"gguf:q6_k", 256, 210},
     [](const Blocks& b) {
       return scales(b.half(208), b.signed_bytes(192, 16)) *
              real(b.fields(0, 128, 64, 4) + b.fields(128, 64, 32, 2) * 16 - 32);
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
