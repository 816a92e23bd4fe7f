#include "ir/vocabulary/idioms.h"
#include "tests/support/cases.h"

namespace ingot::tests {
namespace {

void linear_with_epilogue(Network& net) {
  net.output(gelu(linear(net, net.input({2, 37, 136}), 72)) + net.input({2, 37, 72}));
}

void product_of_odd_sizes(Network& net) { net.output(linear(net, net.input({19, 13}), 11)); }

void deep_product(Network& net) { net.output(linear(net, net.input({18, 4104}), 40)); }

void batched_products_of_activations(Network& net) {
  const Value a = transposed(net.input({2, 3, 24, 10}));
  net.output(transpose(matmul(a, net.input({1, 3, 24, 17})), {2, 0, 3, 1}));
}

void vector_products(Network& net) {
  net.output(silu(linear(net, net.input({1, 520}), 50)));
  net.output(matmul(net.input({3, 9, 20}), net.input({3, 20, 1})));
}

void sibling_products(Network& net) {
  const Value x = net.input({1, 21, 32});
  net.output(linear(net, x, 16));
  net.output(relu(matmul(x, net.weight({32, 40}, 32))));
  net.output(linear(net, x, 8) * 2);
}

/// The epilogue finishes the first and the last, and stores only the middle one.
void siblings_that_are_partly_finished(Network& net) {
  const Value x = net.input({21, 32});
  net.output(gelu(linear(net, x, 72)));
  net.output(normalize(Norm::Softmax, linear(net, x, 48), {1}));
  net.output(relu(linear(net, x, 136)));
}

/// So that they share programs.
void layers_that_differ_in_sizes_alone(Network& net) {
  const Sym height = net.size("height", {3, 5});
  for (const int64_t channels : {192, 320}) {
    net.output(linear(net, net.input({40, 2 * channels}), 32));
    net.output(convolved(net, net.input({1, channels, height, 4}), {channels / 2, 3, 2}));
    net.output(net.input({16, channels}) * net.input({channels}));
  }
}

void gated_layers(Network& net) {
  const Value x = net.input({20, 32});
  net.output(silu(linear(net, x, 48)) * linear(net, x, 48));
  const Value both = linear(net, net.input({1, 32}), 96);
  net.output(gelu(half_of(both, 1)) * half_of(both, 0));
}

void results_reversed_and_lengthened(Network& net) {
  const auto with_one_more = [](Value x, int64_t axis) {
    Syms after(x->rank(), 0);
    after[axis] = 1;
    return pad(x, Syms(x->rank(), 0), after, scalar_like(x, 0.5));
  };
  const Value y = linear(net, net.input({19, 32}), 16);
  net.output(with_one_more(slice(y, 1, 15, 16, -1), 1));
  net.output(relu(with_one_more(slice(y, 0, 14, 9, -1), 0)));
  net.output(with_one_more(with_one_more(linear(net, net.input({1, 40}), 3), 0), 1));
}

void product_of_dynamic_sizes(Network& net) {
  const Value x =
      net.input({net.size("batch", {1, 3, 0, 9}), net.size("length", {1, 50, 4, 47}), 24});
  const Value y = relu(linear(net, x, 40));
  net.output(y);
  net.output(matmul(transposed(y), x));
  net.output(matmul(net.weight({5, 24}, 24), transposed(reshape(x, {x->dim(0) * x->dim(1), 24}))));
}

void convolution_stem_and_block(Network& net) {
  const Value x = relu(convolved(net, net.input({2, 3, 13, 18}), {16, 7, 2}));
  net.output(relu(convolved(net, relu(convolved(net, x, {24, 1})), {16}) + x));
}

void convolution_of_a_photo(Network& net) {
  net.output(convolved(net, net.input({2, 3, 40, 45}), {8, 7, 2}));
}

void convolution_of_many_channels(Network& net) {
  net.output(convolved(net, net.input({1, 128, 5, 6}), {16}));
}

void grouped_and_dilated_convolutions(Network& net) {
  const Value x = net.input({2, 24, 9, 8});
  net.output(convolved(net, x, {12, 3, 2, 3, 2}));
  net.output(convolved(net, x, {8, 3, 1, 4}));
}

void depthwise_convolutions(Network& net) {
  const Value x = silu(convolved(net, net.input({1, 8, 9, 10}), {16, 1}));
  net.output(convolved(net, silu(convolved(net, x, {16, 5, 2, 16})), {8, 1}));
  net.output(convolved(net, x, {32, 3, 1, 16}));
}

/// Enough windows for a thread to do a run of them, and not a multiple of its length.
void wide_depthwise_convolutions(Network& net) {
  const Value x = convolved(net, net.input({2, 8, 9, net.size("w", {1, 3, 29})}), {96, 1});
  net.output(convolved(net, x + convolved(net, x, {96, 7, 1, 96}), {8, 1}));
  net.output(convolved(net, convolved(net, x, {192, 5, 2, 96}), {8, 1}));
}

void convolutions_of_narrow_groups(Network& net) {
  const Value x = convolved(net, net.input({2, 8, 5, 19}), {48, 1});
  net.output(convolved(net, relu(convolved(net, x, {48, 3, 1, 12})), {8, 1}));
  net.output(convolved(net, x, {32, 3, 2, 16}));
  net.output(convolved(net, x, {48, 3, 1, 12, 2}));
  net.output(convolved(net, x, {24, 1, 1, 24}));
}

void convolutions_in_one_and_three_dimensions(Network& net) {
  net.output(convolved(net, net.input({2, 10, 31}), {16, 3, 2}));
  net.output(convolved(net, net.input({1, 8, 4, 5, 6}), {8}));
}

void branches_that_are_joined(Network& net) {
  const Value x = relu(convolved(net, net.input({2, 8, 7, 6}), {16, 1}));
  const Value wide = relu(convolved(net, x, {8, 5}));
  net.output(convolved(net, concat({wide, x, silu(convolved(net, x, {24})), wide}, 1), {8}));
}

void convolution_of_a_large_filter(Network& net) {
  net.output(convolved(net, net.input({1, 8, 14, 15}), {8, 13}));
  net.output(convolved(net, net.input({1, 16, 14, 15}), {16, 13, 1, 16}));
}

void patch_embedding(Network& net) {
  const Value y = conv(net.input({1, 3, 16, 24}), net.weight({16, 3, 4, 4}, 48), {{4, 4}, {1, 1}});
  net.output(transposed(reshape(y, {1, 16, 24})) + net.weight({24, 16}));
}

void convolution_with_computed_weights(Network& net) {
  net.output(conv(net.input({1, 8, 6, 6}), net.input({4, 8, 3, 3}) * 0.25, {{1, 1}, {1, 1}}));
}

void convolutions_of_integers(Network& net) {
  const Value x = with_margin(net.input({2, 6, 5, 7}) - 50, 1);
  net.output(conv(x, net.input({4, 3, 3, 3}), {{1, 2}, {1, 1}, 2}));
  net.output(conv(x, net.input({6, 1, 3, 3}), {{1, 1}, {2, 1}, 6}));
}

void pixel_shuffle_of_dynamic_frames(Network& net) {
  const Sym height = net.size("height", {5, 12});
  const Sym width = net.size("width", {9, 4});
  const Value y =
      convolved(net, relu(convolved(net, net.input({1, 3, height, width}), {16})), {12});
  net.output(reshape(transpose(reshape(y, {1, 3, 2, 2, height, width}), {0, 1, 4, 2, 5, 3}),
                     {1, 3, height * 2, width * 2}));
}

void narrowed_residual_convolutions(Network& net) {
  const Value stem = relu(convolved(net, net.input({1, 3, 12, 12}), {.channels = 16}));
  net.output(relu(convolved(net, stem, {.channels = 16}) + stem));
  net.lower_precision(DType::Float16);
}

void product_with_a_slice_of_padding(Network& net) {
  const Value x = net.input({3, 16});
  const Value zeros = slice(pad(x, {16, 0}, {0, 0}, scalar_like(x, 0)), 0, 0, 16);
  net.output(matmul(x, zeros) + x);
  net.output(matmul(zeros, transposed(x)) + 1);
}

/// Both operands repeat along one axis of the batch, and differ along another.
void products_of_repeated_operands(Network& net) {
  const Sym copies = net.input({net.size("copies", {3, 1})})->dim(0);
  for (const int64_t rows : {4, 1}) {
    const Value a = broadcast_to(net.input({1, 2, rows, 16}), {copies, 2, rows, 16});
    net.output(matmul(a, net.weight({2, 16, 5}, 16)));
  }
  net.output(matmul(broadcast_to(net.input({1, 4, 16}), {3, 4, 16}), net.weight({16, 5}, 16)));
}

void products_of_widths_that_need_padding(Network& net) {
  const Value x = net.input({40, 20});
  net.output(linear(
      net, normalize(Norm::Rms, linear(net, relu(linear(net, x, 30)), 20) + x, {1}, 1e-5), 12));
}

/// Their rows are padded: for the product that reads them, or for the one that writes them.
void layers_of_awkward_widths(Network& net) {
  const Value x = relu(convolved(net, net.input({2, 8, 5, 6}), {58, 1}));
  net.output(convolved(net, relu(convolved(net, x, {19}) * 2), {58}) + x);
  const Value rows = relu(linear(net, net.input({37, 16}), 120));
  net.output(normalize(Norm::Softmax, linear(net, rows, 77), {1}));
}

/// Large enough that the convolutions take the norms' sums: of four channels, and of eight.
void group_norms_of_convolutions(Network& net) {
  const auto normalized = [](Value x, int64_t groups) {
    const Value rows = reshape(x, {x->dim(0), groups, product(x->shape) / (x->dim(0) * groups)});
    return reshape(normalize(Norm::Standard, rows, {2}, 1e-5), x->shape);
  };
  const Value x = net.input({2, 8, net.size("height", {3, 1, 10}), 24});
  // Whole numbers far from zero, which no rounding changes.
  const auto whole = [](Value y) { return unary(Opcode::Round, y * 2); };
  const Value filters = whole(net.weight({32, 8, 3, 3}));
  net.output(normalized(conv(with_margin(whole(x), 1), filters, {{1, 1}, {1, 1}}) + 1000, 8));
  net.output(normalized(convolved(net, x, {.channels = 64, .dilation = 2}), 4));
}

void convolutions_of_enlarged_images(Network& net) {
  const auto doubled = [](Value x, int64_t axis) { return repeat_each(x, axis, 2); };
  const Value image = net.input({1, 8, net.size("height", {1, 9}), 16});
  net.output(relu(convolved(net, doubled(doubled(image, 2), 3), {8})));
  net.output(convolved(net, doubled(net.input({2, 3, 520}), 2), {2}));
}

void a_dense_block(Network& net) {
  Values parts{convolved(net, net.input({2, 8, 5, 6}), {16})};
  for (int i = 0; i < 3; ++i) parts.push_back(relu(convolved(net, concat(parts, 1), {16})));
  net.output(convolved(net, concat(parts, 1), {16}) + parts[0]);
}

void strided_convolution_of_many_channels(Network& net) {
  net.output(convolved(net, net.input({2, 64, 9, 8}), {32, 3, 2}));
}

}  // namespace

Cases product_cases() {
  using enum DType;
  return {
      {"strided_convolution_of_many_channels", kHalf, strided_convolution_of_many_channels},
      {"linear_with_epilogue", kFloats, linear_with_epilogue},
      {"product_of_odd_sizes", {Float16, Float32, Float64, Int32}, product_of_odd_sizes},
      {"products_of_widths_that_need_padding", kHalf, products_of_widths_that_need_padding},
      {"convolutions_of_enlarged_images", kHalf, convolutions_of_enlarged_images},
      {"layers_of_awkward_widths", {Float16, Float32}, layers_of_awkward_widths},
      {"group_norms_of_convolutions", kHalf, group_norms_of_convolutions},
      {"a_dense_block", kHalf, a_dense_block},
      {"deep_product", kHalf, deep_product},
      {"batched_products_of_activations", kHalf, batched_products_of_activations},
      {"products_of_repeated_operands", kHalf, products_of_repeated_operands},
      {"product_with_a_slice_of_padding", kHalf, product_with_a_slice_of_padding},
      {"vector_products", {Float16, Float32}, vector_products},
      {"sibling_products", kHalf, sibling_products},
      {"siblings_that_are_partly_finished", kHalf, siblings_that_are_partly_finished},
      {"layers_that_differ_in_sizes_alone", kHalf, layers_that_differ_in_sizes_alone},
      {"gated_layers", {Float16, Float32}, gated_layers},
      {"results_reversed_and_lengthened", {Float16, Float32}, results_reversed_and_lengthened},
      {"product_of_dynamic_sizes", kHalf, product_of_dynamic_sizes},
      {"convolution_stem_and_block", kFloats, convolution_stem_and_block},
      {"convolution_of_a_photo", kHalf, convolution_of_a_photo},
      {"convolution_of_many_channels", kHalf, convolution_of_many_channels},
      {"grouped_and_dilated_convolutions", kHalf, grouped_and_dilated_convolutions},
      {"depthwise_convolutions", {Float16, BFloat16}, depthwise_convolutions},
      {"wide_depthwise_convolutions", kHalf, wide_depthwise_convolutions},
      {"convolutions_of_narrow_groups", {Float16, Float32}, convolutions_of_narrow_groups},
      {"convolutions_in_one_and_three_dimensions", kHalf, convolutions_in_one_and_three_dimensions},
      {"branches_that_are_joined", kHalf, branches_that_are_joined},
      {"convolution_of_a_large_filter", kHalf, convolution_of_a_large_filter},
      {"patch_embedding", kHalf, patch_embedding},
      {"convolution_with_computed_weights", kSingle, convolution_with_computed_weights},
      {"convolutions_of_integers", {Int32}, convolutions_of_integers},
      {"narrowed_residual_convolutions", kSingle, narrowed_residual_convolutions},
      {"pixel_shuffle_of_dynamic_frames", kHalf, pixel_shuffle_of_dynamic_frames},
  };
}

}  // namespace ingot::tests
