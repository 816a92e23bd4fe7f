#include "aot/ops/blocks.h"

#include "ir/vocabulary/conversions.h"
#include "ir/vocabulary/idioms.h"

namespace ingot::aot {

Value in_shape(Value x, const Shape& shape, const std::string& what) {
  x->graph->require(equal(product(x->shape), product(shape)),
                    "there are {} " + what + ", but its sizes and blocks need {}",
                    {product(x->shape), product(shape)});
  return reshape(x, shape);
}

IntegerBlocks::IntegerBlocks(int64_t bits, int64_t size) : bits_(bits), size_(size) {
  check(bits == 2 || bits == 4 || bits == 8, "an element has 2, 4 or 8 bits, not {}", bits);
  check(size >= 0 && size < INT32_MAX, "the block size cannot be {}", size);
}

Value IntegerBlocks::middle(Graph& graph) const {
  return filled(graph, DType::Float32, {}, int64_t{1} << (bits_ - 1));
}

Value IntegerBlocks::unpacked(Value bytes, const Shape& shape) const {
  check(bytes->type == DType::UInt8, "packed elements are uint8, not {}", bytes->type);
  if (bits_ == 8) return in_shape(bytes, shape, "packed bytes");
  const int64_t last = std::ssize(shape) - 1;
  const Sym width = ceil_div(shape.back(), Sym(8 / bits_));
  const Value rows =
      in_shape(bytes, concatenated(part(shape, 0, last), {width, 1}), "packed bytes");
  const Value shifts =
      cast(iota(*bytes->graph, {8 / bits_}, 0), DType::UInt8) * static_cast<double>(bits_);
  const Value codes = bitcast(bits_in(elementwise(Opcode::ShiftRight, {rows, shifts}), 0, bits_),
                              bits_ == 4 ? DType::UInt4 : DType::UInt2);
  return slice(with_axes_as(codes, last, 2, {capacity(width)}), last, 0, shape.back());
}

Value IntegerBlocks::dequantized(Value codes, Value scales, Value zeros, int64_t axis) const {
  Shape shape = codes->shape;
  shape[axis] = count(codes->dim(axis));
  const auto by_block = [&](Value x) { return x->rank() == 0 ? x : with_shape(x, shape); };
  check(is_float(scales->type), "scales are reals, not {}", scales->type);
  if (size_ == 0) {
    const auto real = [](Value x) { return converted(x, DType::Float32); };
    return cast((real(codes) - real(by_block(zeros))) * real(by_block(scales)), scales->type);
  }
  return codes->graph->add({Dequantize{axis, size_},
                            scales->type,
                            codes->shape,
                            {codes, by_block(scales), by_block(zeros)}});
}

}  // namespace ingot::aot
