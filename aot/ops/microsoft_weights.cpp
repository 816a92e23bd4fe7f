// ONNX Runtime's layers whose weights are quantized in blocks, or are chosen for each token.
#include <cmath>

#include "aot/operators.h"
#include "aot/ops/blocks.h"
#include "ir/vocabulary/conversions.h"

namespace ingot::aot {
namespace {

/// GPTQ may gather each block from all over a row. `groups` has the block of each place.
Value reordered(Value groups, Value codes, Value scales, Value zeros) {
  groups = slice(flattened(groups), 0, 0, codes->dim(1));
  const auto real = [&](Value x) { return converted(x, DType::Float32); };
  const auto spread = [&](Value x) { return x->rank() == 0 ? real(x) : take(real(x), 1, groups); };
  return cast((real(codes) - spread(zeros)) * spread(scales), scales->type);
}

Value multiply_packed(Call& call) {
  call.ignore("accuracy_level");  // It allows less than this gives.
  call.only("weight_prepacked", 0);
  const auto size = call.attribute<int64_t>("block_size");
  const auto columns = call.attribute<int64_t>("N");
  const auto depth = call.attribute<int64_t>("K");
  check(size > 0 && size % 8 == 0 && columns > 0 && depth > 0,
        "N and K must be positive, and block_size a multiple of 8");
  const IntegerBlocks blocks(call.integer("bits", 4), size);
  const Shape grid{columns, blocks.count(depth)};
  const Value codes = slice(blocks.unpacked(call.input(1), {columns, grid[1] * size}), 1, 0, depth);
  Value zeros = call.optional_input(3);
  zeros = !zeros                  ? blocks.middle(call.graph())
          : is_float(zeros->type) ? in_shape(zeros, grid, "zero points")
                                  : blocks.unpacked(zeros, grid);
  const Value scales = in_shape(call.input(2), grid, "scales");
  const Value weights = call.has_input(4) ? reordered(call.input(4), codes, scales, zeros)
                                          : blocks.dequantized(codes, scales, zeros, 1);
  const Value y = multiply_like_numpy(call.input(0), transposed(weights));
  return call.has_input(5) ? y + broadcast_to(call.input(5), y->shape) : y;
}

/// What the codes of bitsandbytes stand for: FP4's, and then NF4's quantiles of a normal variable.
constexpr std::array<std::array<double, 16>, 2> kBitsAndBytesLevels{{
    {0, 1. / 192, 2. / 3, 1, 1. / 3, 0.5, 1. / 6, 0.25,  //
     0, -1. / 192, -2. / 3, -1, -1. / 3, -0.5, -1. / 6, -0.25},
    {-1, -0.696192801, -0.525073051, -0.394917488, -0.284441382, -0.184773430, -0.0910500363, 0,
     0.0795802996, 0.160930201, 0.246112302, 0.337915242, 0.440709829, 0.562617004, 0.722956836, 1},
}};

/// Its blocks run on from one row into the next, and a byte's first code is in its high bits.
Value multiply_bits_and_bytes(Call& call) {
  call.ignore("training_mode");
  const auto size = call.attribute<int64_t>("block_size");
  const auto kind = call.attribute<int64_t>("quant_type");
  const auto columns = call.attribute<int64_t>("N");
  const auto depth = call.attribute<int64_t>("K");
  check(size > 0 && columns > 0 && depth > 0 && (kind == 0 || kind == 1),
        "N, K and block_size must be positive, and quant_type 0 or 1");
  check(call.input(1)->type == DType::UInt8, "packed elements are uint8");
  const Sym count = Sym(columns) * depth;
  const Value bytes = in_shape(call.input(1), {ceil_div(count, Sym(2)), 1}, "packed bytes");
  const Value scales = in_shape(call.input(2), {ceil_div(count, Sym(size))}, "scales");
  const Value codes = flattened(concat({bits_in(bytes, 4, 4), bits_in(bytes, 0, 4)}, 1));
  const auto& levels = kBitsAndBytesLevels[kind];
  const Value table = literal(call.graph(), DType::Float32, {16}, {levels.begin(), levels.end()});
  const Value reals = take(table, 0, cast(slice(codes, 0, 0, count), DType::Int64)) *
                      slice(repeat_each(cast(scales, DType::Float32), 0, size), 0, 0, count);
  const Value weights = reshape(cast(reals, scales->type), {columns, depth});
  return multiply_like_numpy(call.input(0),
                             call.flag("transB", true) ? transposed(weights) : weights);
}

/// Only the rows that are taken are expanded.
Value take_packed(Call& call) {
  const Value table = call.input(0);
  const Value indices = call.input(1);
  const int64_t along = checked_axis(call.integer("gather_axis", 0), table->rank());
  const int64_t axis = checked_axis(call.integer("quantize_axis", 1), table->rank());
  check(call.input(2)->rank() == table->rank(), "the scales need the rank of the data");
  const bool is_packed = table->type == DType::UInt8;
  check(!is_packed || along < table->rank() - 1, "it cannot gather along the packed dimension");
  const IntegerBlocks blocks(call.integer("bits", 4), call.integer("block_size", 128));
  const auto taken = [&](size_t index) {
    const Value x = call.input(index);
    check(x->rank() == table->rank(), "input {} needs the rank of the data", index);
    if (along == axis) return x;
    call.graph().require(equal(x->dim(along), table->dim(along)),
                         "there are {} rows for the data's {}", {x->dim(along), table->dim(along)});
    return take(x, along, indices);
  };
  Value codes = taken(0);
  const Value scales = taken(2);
  Value zeros = call.has_input(3) ? taken(3) : scalar_like(scales, 0);
  if (is_packed) {
    Shape shape = codes->shape;
    shape.back() = blocks.capacity(shape.back());
    codes = blocks.unpacked(codes, shape);
    zeros = call.has_input(3) ? blocks.unpacked(zeros, scales->shape) : blocks.middle(call.graph());
  }
  const Value y =
      blocks.dequantized(codes, scales, zeros, axis > along ? axis + indices->rank() - 1 : axis);
  return along == axis ? take(y, along, indices) : y;
}

/// Stacks of one layer of each expert. The bias may be null, and so may all of a third layer.
struct Experts {
  Value weights;
  Value bias;

  /// For each row, and each of its choices.
  [[nodiscard]] Value apply(Call& call, Value rows, Value choices) const {
    return call.lower_as("GroupedMatMul", {rows, weights, choices, bias}, {{"transB", int64_t{1}}});
  }
};

Value gated(Call& call, Value gate, Value linear) {
  const double limit = call.real("swiglu_limit", INFINITY);
  const Value opening = call.lower_as("Swish", {minimum(gate, scalar_like(gate, limit))},
                                      {{"alpha", call.real("activation_alpha", 1)}});
  return opening * (clamp(linear, -limit, limit) + call.real("activation_beta", 0));
}

/// `third` may be null.
Value activated(Call& call, Value first, Value third) {
  call.only("swiglu_limit_after_activation", 0);
  const std::string kind =
      call.choice("activation_type", {"relu", "gelu", "silu", "swiglu", "identity"});
  const int64_t fusion = call.integer("swiglu_fusion", 0);
  if (kind == "swiglu") {
    check(fusion == 0 ? bool(third) : !third && (fusion == 1 || fusion == 2),
          "swiglu needs a third layer, or else a swiglu_fusion of 1 or 2");
    if (fusion == 0) return gated(call, first, third);
    const Sym half = first->dim(2) / 2;
    return gated(call, slice(first, 2, 0, half, 3 - fusion),
                 slice(first, 2, fusion == 1 ? 1 : half, half, 3 - fusion));
  }
  for (const char* name : {"swiglu_limit", "activation_alpha", "activation_beta"})
    call.ignore(name);
  const Value y = kind == "gelu" ? call.lower_as("Gelu", {first}, {{"approximate", "tanh"}})
                                 : call.lower_as(kind == "relu"   ? "Relu"
                                                 : kind == "silu" ? "Swish"
                                                                  : "Identity",
                                                 {first}, {});
  return third ? y * third : y;
}

Value mix(Call& call, const std::array<Experts, 3>& layers) {
  call.only("use_sparse_mixer", 0);
  const Value x = call.input(0);
  check(x->rank() >= 2 && call.input(1)->rank() == 2 && layers[0].weights && layers[1].weights,
        "it needs tokens, a row of scores for each, and two layers");
  const Sym tokens = product(part(x->shape, 0, x->rank() - 1));
  const Value rows = reshape(x, {tokens, x->dim(-1)});
  const Value scores = with_shape(widened(call.input(1)), {tokens, layers[0].weights->dim(0)});
  const int64_t count = call.integer("k", 1);
  check(count > 0, "k must be positive");
  call.graph().require(non_negative(scores->dim(1) - count), "there are not {} experts to choose",
                       {count});
  const Value choices = settled(sorted_places(scores, true, count));
  const Value shares = call.flag("normalize_routing_weights")
                           ? normalize(Norm::Softmax, take_along(scores, 1, choices), {1})
                           : take_along(normalize(Norm::Softmax, scores, {1}), 1, choices);
  const Value third = layers[2].weights ? layers[2].apply(call, rows, choices) : Value();
  const Value inner = activated(call, layers[0].apply(call, rows, choices), third);
  const Value each = layers[1].apply(call, reshape(inner, {tokens * count, inner->dim(2)}),
                                     reshape(choices, {tokens * count, 1}));
  const Value terms = widened(reshape(each, {tokens, count, x->dim(-1)})) * unsqueeze(shares, 2);
  return cast(reshape(sum(terms, {1}), x->shape), x->type);
}

Value mix_experts(Call& call) {
  const auto layer = [&](size_t i) {
    return Experts{call.optional_input(2 + 2 * i), call.optional_input(3 + 2 * i)};
  };
  check(call.input(2)->rank() == 3, "a layer's weights need 3 dimensions");
  return mix(call, {layer(0), layer(1), layer(2)});
}

Value mix_packed_experts(Call& call) {
  call.choice("quant_type", {"int"});
  call.ignore("accuracy_level");
  if (call.integer("weights_prepacked", 0) > 0)
    fail(Fault::Unsupported,
         "weights that are packed for one kernel are not supported: export for the CPU");
  const int64_t size = call.integer("block_size", 0);
  const auto layer = [&](size_t i) {
    const IntegerBlocks blocks(call.integer(fmt::format("fc{}_expert_weight_bits", i + 1),
                                            call.integer("expert_weight_bits", 4)),
                               size);
    const Value bytes = call.optional_input(2 + 3 * i);
    if (!bytes) return Experts();
    check(bytes->rank() == 3, "a layer's weights need 3 dimensions");
    const Shape shape{bytes->dim(0), bytes->dim(1), blocks.capacity(bytes->dim(2))};
    const Shape grid{shape[0], shape[1], blocks.count(shape[2])};
    const Value zeros =
        call.has_input(11 + i)
            ? reshape(blocks.unpacked(call.input(11 + i), size == 0 ? part(grid, 0, 2) : grid),
                      grid)
            : blocks.middle(call.graph());
    const Value weights = blocks.dequantized(
        blocks.unpacked(bytes, shape), in_shape(call.input(3 + 3 * i), grid, "scales"), zeros, 2);
    return Experts{cast(weights, call.input(0)->type), call.optional_input(4 + 3 * i)};
  };
  return mix(call, {layer(0), layer(1), layer(2)});
}

}  // namespace

Operators microsoft_weight_operators() {
  return {
      {"com.microsoft.GatherBlockQuantized", take_packed},
      {"com.microsoft.MatMulBnb4", multiply_bits_and_bytes, "The weights are expanded at load"},
      {"com.microsoft.MatMulNBits", multiply_packed, "With g_idx, as MatMulBnb4"},
      {"com.microsoft.MoE", mix_experts},
      {"com.microsoft.QMoE", mix_packed_experts, "Integers only"},
  };
}

}  // namespace ingot::aot
