// Products whose operands are both quantized.
#include "ir/vocabulary/conversions.h"
#include "ir/vocabulary/idioms.h"
#include "tests/support/cases.h"

namespace ingot::tests {
namespace {

using enum DType;

/// Of the 8-bit floats, this leaves out the negative and the largest.
constexpr int64_t kFloatCodes = 0x48;

Value real_of(Network& net, Value codes, double zero, double scale) {
  const Value numbers = ir::converted(codes, Float32);
  return cast((zero == 0 ? numbers : numbers - zero) * scale, net.type());
}

/// With a scale for each place along `axis`, and a zero point too if they are unsigned.
Value integer_weights(Network& net, const Ints& shape, int64_t axis, DType type) {
  const auto by_channel = [&](Value list) { return ir::placed_at(list, axis, std::ssize(shape)); };
  Value steps = cast(net.codes(shape, type, 256), Float32);
  if (type == UInt8) steps = steps - by_channel(cast(net.codes({shape[axis]}, type, 256), Float32));
  return cast(steps * by_channel(widened(net.weight({shape[axis]}, 1 << 20))), net.type());
}

Value floats(Network& net, Value codes, double scale) {
  const Value signs = cast(iota(net.graph(), codes->shape, codes->rank() - 1), UInt8) * 128;
  return real_of(net, bitcast(bitcast(codes, UInt8) + signs, codes->type), 0, scale);
}

void quantized_products(Network& net) {
  const Value x = real_of(net, net.input({net.size("rows", {3, 70}), 160}, Int8, 256), 0, 0.01);
  net.output(relu(matmul(x, integer_weights(net, {160, 64}, 1, Int8)) + net.weight({64})));
  net.output(matmul(real_of(net, net.input({2, 9, 45}, UInt8, 256), 100, 0.01),
                    integer_weights(net, {45, 11}, 1, UInt8)));
}

void exact_products_that_are_requantized(Network& net) {
  const auto steps = [](Value codes) { return cast(codes, Int32) - 7; };
  const Value sums = matmul(steps(net.input({2, 20, 1024}, UInt8, 256)),
                            steps(net.input({2, 1024, 32}, UInt8, 256)));
  net.output(sums);
  net.output(ir::saturated(cast(sums, Float32) * 0x1p-17, Int8));
}

void quantized_convolutions(Network& net) {
  const auto add = [&](const Ints& image, double zero, const Ints& filters, DType type,
                       int64_t stride) {
    const Value x = real_of(net, net.input({image.begin(), image.end()}, Int8, 256), zero, 0.01);
    net.output(conv(with_margin(x, 1), integer_weights(net, filters, 0, type),
                    {{stride, stride}, {1, 1}, image[1] / filters[1]}));
  };
  add({1, 128, 5, 6}, -128, {32, 128, 3, 3}, Int8, 1);
  add({2, 3, 9, 9}, 5, {10, 3, 3, 3}, UInt8, 2);
  add({1, 32, 4, 4}, 0, {8, 16, 2, 2}, Int8, 1);
}

void products_of_eight_bit_floats(Network& net) {
  for (const DType type : {Float8E4M3FN, Float8E5M2}) {
    const Value weights = ir::converted(net.codes({144, 32}, type, kFloatCodes), Float32);
    net.output(matmul(floats(net, net.input({40, 144}, type, kFloatCodes), 0.25),
                      cast(weights * widened(net.weight({32}, 64)), net.type())));
  }
}

/// Scales are powers of two, of either sign where they have one. So the interpreter's operands are
/// exact in float16.
Value in_blocks(Network& net, Value codes, DType scale_type, int64_t block) {
  const std::vector<Scalar> powers =
      scale_type == Float8E8M0 ? std::vector<Scalar>{124, 126, 125, 123, 127, 125, 124}
                               : std::vector<Scalar>{0x20, 0xB0, 0x28, 0x18, 0xA8, 0x30, 0x38};
  const Value scales = net.input({codes->dim(0), codes->dim(1) / block}, scale_type, powers);
  return ir::converted(codes, Float32) * ir::repeat_each(ir::converted(scales, Float32), 1, block);
}

void products_in_blocks(Network& net) {
  const Sym rows = net.size("rows", {37});
  const auto add = [&](DType codes, DType scales, int64_t block) {
    const int64_t limit = codes == Float4E2M1 ? 16 : kFloatCodes;
    const Value x = in_blocks(net, net.input({rows, 576}, codes, limit), scales, block);
    const Value w = in_blocks(net, net.codes({40, 576}, codes, limit), scales, block) * 0.25;
    net.output(relu(matmul(cast(x, net.type()), transposed(cast(w, net.type())))));
  };
  add(Float4E2M1, Float8E4M3FN, 16);
  add(Float4E2M1, Float8E8M0, 32);
  add(Float8E4M3FN, Float8E8M0, 32);
  add(Float8E5M2, Float8E8M0, 32);
}

void attention_of_eight_bit_floats(Network& net) {
  const auto heads = [&](int64_t rows) {
    return floats(net, net.input({2, rows, 64}, Float8E4M3FN, kFloatCodes), 0.25);
  };
  net.output(attention(heads(70), heads(100), heads(100), {}, {0.3}));
}

}  // namespace

Cases narrow_cases() {
  const std::vector<DType> both{Float16, Float32};
  return {
      {"quantized_products", both, quantized_products},
      {"exact_products_that_are_requantized", kSingle, exact_products_that_are_requantized},
      {"quantized_convolutions", kSingle, quantized_convolutions},
      {"products_of_eight_bit_floats", both, products_of_eight_bit_floats},
      {"products_in_blocks", kHalf, products_in_blocks},
      {"attention_of_eight_bit_floats", both, attention_of_eight_bit_floats},
  };
}

}  // namespace ingot::tests
