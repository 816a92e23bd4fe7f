#include "ir/vocabulary/conversions.h"
#include "ir/vocabulary/idioms.h"
#include "tests/support/cases.h"

namespace ingot::tests {
namespace {

using enum DType;

Value numbers(Network& net, const Ints& shape, DType type, int64_t limit) {
  return ir::converted(net.codes(shape, type, limit), Float32);
}

/// With many rows, and with one.
void multiply_both_ways(Network& net, Value weights) {
  const Value matrix = cast(weights, net.type());
  for (const int64_t rows : {19, 1}) net.output(matmul(net.input({rows, matrix->dim(0)}), matrix));
}

void layers_of_four_bits(Network& net) {
  net.output(gelu(linear(net, net.input({21, 168}), 40)));
  net.output(linear(net, net.input({1, 296}), 9));
  net.quantize(Int4);
}

void gated_layers_of_eight_bits(Network& net) {
  for (const int64_t rows : {20, 1}) {
    const Value x = net.input({rows, 32});
    net.output(silu(linear(net, x, 48)) * linear(net, x, 48));
  }
  net.quantize(Int8);
}

void quantized_layers_of_odd_sizes(Network& net) {
  net.output(linear(net, net.input({net.size("rows", {1, 5}), 45}), 11));
  net.output(matmul(net.input({2, 3, 40}), net.weight({2, 40, 7}, 40)));
  net.output(convolved(net, net.input({1, 5, 4, 4}), {6}));
  net.quantize(Int4);
}

void layers_of_nvfp4(Network& net) {
  net.output(gelu(linear(net, net.input({net.size("rows", {2, 21}), 168}), 40)));
  net.quantize(Float4E2M1);
}

void convolutions_with_packed_filters(Network& net) {
  const Value x = relu(convolved(net, net.input({1, 32, 9, 7}), {48}));
  net.output(convolved(net, x, {16, 3, 2, 2}));
  net.quantize(Int8);
}

void embed_and_predict(Network& net, Value table) {
  net.output(matmul(take(table, 0, net.input({5}, Int64)), transposed(table)));
}

void tied_embedding_of_eight_bits(Network& net) {
  embed_and_predict(net, net.weight({100, 64}, 8));
  net.quantize(Int4);
}

void tied_embedding_of_four_bits(Network& net) {
  const Value scales = ir::repeat_each(widened(net.weight({100, 2}, 64)), 1, 32);
  embed_and_predict(net, cast((numbers(net, {100, 64}, UInt4, 16) - 8) * scales, net.type()));
}

void siblings_in_several_formats(Network& net) {
  const Value x = net.input({18, 64});
  for (const int64_t block : {16, 32}) {
    const auto spread = [&](Value grid) { return ir::repeat_each(grid, 0, block); };
    const Value steps =
        numbers(net, {64, 24}, Int4, 16) - spread(numbers(net, {64 / block, 24}, Int4, 16));
    net.output(matmul(x, cast(steps * spread(widened(net.weight({64 / block, 24}))), net.type())));
  }
  net.output(matmul(x, cast((numbers(net, {64, 24}, UInt8, 256) - 100) * 0.01, net.type())));
}

void weights_of_eight_bit_floats(Network& net) {
  multiply_both_ways(net,
                     numbers(net, {48, 24}, Float8E4M3FN, 0x40) * widened(net.weight({48, 1})));
}

void weights_of_four_bit_floats_with_two_scales(Network& net) {
  const Value scales = numbers(net, {5, 24}, Float8E4M3FN, 0x40) * widened(net.weight({1}));
  multiply_both_ways(net, numbers(net, {80, 24}, Float4E2M1, 16) * ir::repeat_each(scales, 0, 16));
}

void few_rows_of_four_bits(Network& net) {
  const Value x = net.input({net.size("rows", {1, 11, 40}), 2176});
  net.output(silu(linear(net, x, 16)) * linear(net, x, 16));
  net.quantize(Int4);
}

/// It has more tiles than a GPU holds at once.
void many_columns_of_four_bits(Network& net) {
  net.output(relu(linear(net, net.input({net.size("rows", {1, 9}), 32}), 17000)));
  net.quantize(Int4);
}

void normalized_rows_of_four_bits(Network& net) {
  const auto normalized = [&](Norm norm, Value x) { return normalize(norm, x, {2}, 1e-5); };
  const Value rms = normalized(Norm::Rms, net.input({1, 1, 1184})) * net.weight({1184});
  net.output(silu(linear(net, rms, 32)) * linear(net, rms, 32));
  const Value row = take(net.weight({9, 64}), 0, net.input({1, 1}, Int64, 9));
  net.output(linear(net, normalized(Norm::Standard, row) + net.input({64}), 21));
  net.output(linear(net, normalized(Norm::Softmax, net.input({1, 1, 40})), 8));
  net.quantize(Int4);
}

void chosen_experts_of_four_bits(Network& net) {
  const Value scales = ir::repeat_each(widened(net.weight({5, 24, 2}, 64)), 2, 32);
  const Value experts = cast((numbers(net, {5, 24, 64}, UInt4, 16) - 8) * scales, net.type());
  const Value chosen = take(experts, 0, net.input({3, 2}, Int64, 5));
  net.output(matmul(net.input({3, 1, 1, 64}), transposed(chosen)));
}

void multiply_by_blocks(Network& net, const std::map<std::string, Ints>& formats, const Sym& rows) {
  const Value x = net.input({rows, 256});
  for (const auto& [name, exponents] : formats) {
    const BlockFormat& format = block_format(name);
    const int64_t count = 16 * 256 / format.elements;
    const Value blocks = net.blocks(count, format.bytes, exponents);
    const Value weights =
        net.graph().add({DecodeBlocks{name}, Float32, {count, format.elements}, {blocks}});
    net.output(matmul(x, transposed(cast(reshape(weights, {16, 256}), net.type()))));
  }
}

void blocks_of_four_to_six_bits(Network& net) {
  multiply_by_blocks(
      net, {{"gguf:q4_0", {1}}, {"gguf:q5_1", {1, 3}}, {"gguf:q4_k", {1, 3}}, {"gguf:q6_k", {209}}},
      net.size("rows", {3, 20}));
}

void blocks_of_other_kinds(Network& net) {
  multiply_by_blocks(net,
                     {{"gguf:q3_k", {109}}, {"gguf:iq4_xs", {1}}, {"gguf:nvfp4", {0, 1, 2, 3}}}, 2);
}

void experts_for_few_rows_and_for_many(Network& net) {
  const Sym rows = net.size("rows", {2, 41});
  const Value scales = ir::repeat_each(widened(net.weight({3, 24, 2}, 64)), 2, 32);
  const Value packed = cast((numbers(net, {3, 24, 64}, UInt4, 16) - 8) * scales, net.type());
  const Value choices = net.input({rows, 2}, Int64, 3);
  const Value x = net.input({rows, 1, 1, 64});
  for (const Value experts : {packed, net.weight({3, 16, 64}, 64)})
    net.output(matmul(x, transposed(take(experts, 0, choices))));
}

}  // namespace

Cases quantized_cases() {
  return {
      {"layers_of_four_bits", kFloats, layers_of_four_bits},
      {"layers_of_nvfp4", kHalf, layers_of_nvfp4},
      {"convolutions_with_packed_filters", kHalf, convolutions_with_packed_filters},
      {"few_rows_of_four_bits", kHalf, few_rows_of_four_bits},
      {"many_columns_of_four_bits", kHalf, many_columns_of_four_bits},
      {"normalized_rows_of_four_bits", kHalf, normalized_rows_of_four_bits},
      {"chosen_experts_of_four_bits", kHalf, chosen_experts_of_four_bits},
      {"experts_for_few_rows_and_for_many", kHalf, experts_for_few_rows_and_for_many},
      {"blocks_of_four_to_six_bits", kHalf, blocks_of_four_to_six_bits},
      {"blocks_of_other_kinds", kHalf, blocks_of_other_kinds},
      {"gated_layers_of_eight_bits", kHalf, gated_layers_of_eight_bits},
      {"quantized_layers_of_odd_sizes", kHalf, quantized_layers_of_odd_sizes},
      {"tied_embedding_of_eight_bits", kHalf, tied_embedding_of_eight_bits},
      {"tied_embedding_of_four_bits", kHalf, tied_embedding_of_four_bits},
      {"siblings_in_several_formats", kHalf, siblings_in_several_formats},
      {"weights_of_eight_bit_floats", kHalf, weights_of_eight_bit_floats},
      {"weights_of_four_bit_floats_with_two_scales", kHalf,
       weights_of_four_bit_floats_with_two_scales},
  };
}

}  // namespace ingot::tests
