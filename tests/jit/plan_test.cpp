#include <gtest/gtest.h>

#include <set>

#include "jit/schedule/bind.h"
#include "support/text.h"
#include "tests/support/cases.h"

namespace ingot::tests {
namespace {

jit::Plan plan_of(Network& net) { return plans_of(net, codegen::Target::parse("sm_86")).back(); }

std::string families(Network& net) {
  return join(
      transformed(plan_of(net).steps, [](const jit::Step& step) { return family_of(step.kernel); }),
      " ");
}

Network network_of_case(const std::string& name) {
  const Cases cases = all_cases();
  const Case& example = *std::ranges::find(cases, name, &Case::name);
  Network net(example.types[0]);
  example.build(net);
  return net;
}

std::string families_of_case(const std::string& name) {
  Network net = network_of_case(name);
  return families(net);
}

/// Each kernel with its loops and its last program's tactic.
std::string kernels_of_case(const std::string& name, const SymValues& sizes = {}) {
  Network net = network_of_case(name);
  return join(transformed(plan_of(net).steps,
                          [&](const jit::Step& step) {
                            return describe(step.kernel, sizes) + ": " +
                                   step.programs.back().tactic;
                          }),
              "\n");
}

TEST(Plan, FusesEpilogues) { EXPECT_EQ(families_of_case("linear_with_epilogue"), "matmul"); }
TEST(Plan, KeepsAnOperationWholeForAFamilyThatTakesIt) {
  for (const auto& [length, kernels] : {std::pair(1000, "scan"), {20, "reduce"}}) {
    Network net;
    net.output(scan(net.input({4, length}), 1));
    EXPECT_EQ(families(net), kernels);
  }
}
TEST(Plan, FusesCompositeOperationsWithTheirNeighbours) {
  EXPECT_EQ(families_of_case("suppression_of_boxes"), "sort nms map");
  EXPECT_EQ(families_of_case("recurrent_layers_of_any_size"), "recurrence");
  EXPECT_EQ(families_of_case("samples_of_many_channels"), "sample");
  EXPECT_EQ(families_of_case("fourier_transforms_of_any_length"), "fft");
  EXPECT_EQ(families_of_case("a_fourier_transform_too_long_for_a_block"), "fft fft");
}
TEST(Plan, GivesTheCpuKernelsForRecurrencesAndTransforms) {
  for (const auto& [name, family, count] :
       {std::tuple("recurrent_layers_with_the_usual_functions", "recurrence", 5),
        {"fourier_transforms_of_any_length", "fft", 1}}) {
    const std::vector<jit::Plan> plans =
        plans_of(network_of_case(name), codegen::Target::cpu(32, 16));
    const auto is_own = [&, own = family](const jit::Step& step) {
      return family_of(step.kernel) == own;
    };
    EXPECT_EQ(plans.size(), 1);
    EXPECT_EQ(std::ranges::count_if(plans.back().steps, is_own), count);
  }
}
TEST(Plan, SharesOutTheFiltersOfAShortConvolutionOfManyTaps) {
  Network net(DType::Float16);
  net.output(convolved(net, net.input({1, 512, 1000}), {.channels = 512, .size = 63, .groups = 8}));
  const jit::Plan plan = plans_of(net, codegen::Target::parse("sm_90")).front();
  const codegen::Program& program = plan.steps.back().programs.back();
  EXPECT_TRUE(program.tactic.starts_with("mma halo 1x128x32")) << program.tactic;
  EXPECT_EQ(program.blocks, 128);
}
TEST(Plan, SelectsAFewOfALongRow) {
  EXPECT_TRUE(kernels_of_case("top_k_of_long_rows").starts_with("sort 2x20 of 9000: selection"));
}
TEST(Plan, SpreadsALongReductionOverBlocks) {
  for (const std::string& kernel : split(kernels_of_case("reductions_that_blocks_share"), '\n'))
    EXPECT_TRUE(kernel.starts_with("map") || kernel.find("split") != std::string::npos) << kernel;
}
TEST(Plan, SpreadsRowsOfUnknownLengthOverBlocksWhenTheyAreFewAndLong) {
  Network net;
  net.output(mean(net.input({net.size("batch", {}), net.size("length", {}), 16}), {1}));
  const jit::Plan plan = plan_of(net);
  const auto splits = [&](int64_t batch, int64_t length) {
    const SymValues sizes{{"batch", batch}, {"length", length}};
    return bind_steps(plan.steps, sizes).back().program->tactic.find("split") != std::string::npos;
  };
  EXPECT_TRUE(splits(1, 30'000));
  EXPECT_FALSE(splits(1, 100));
  EXPECT_FALSE(splits(1000, 30'000));
}
TEST(Plan, GivesAGroupNormOfUnknownSizeTheWholeGpu) {
  const std::string kernels =
      kernels_of_case("group_norm_of_any_size", {{"height", 9}, {"width", 7}, {"length", 5}});
  EXPECT_NE(kernels.find("reduce 2x9x12 over 7"), std::string::npos) << kernels;
}
TEST(Plan, TurnsTranspositionsInSharedMemory) {
  for (const std::string& kernel :
       split(kernels_of_case("transpositions", {{"height", 5}, {"width", 27}}), '\n'))
    EXPECT_NE(kernel.find("turned tiles"), std::string::npos) << kernel;
}
TEST(Plan, TransposesALargeResultInAKernelOfItsOwn) {
  for (const auto& [rows, kernels] :
       {std::pair(64, "reduce matmul"), {8192, "reduce map matmul"}}) {
    Network net(DType::Float16);
    const Value x = normalize(Norm::Rms, net.input({rows, 256}), {1}, 1e-5);
    net.output(linear(net, transposed(x), 32));
    EXPECT_EQ(families(net), kernels);
  }
  EXPECT_EQ(families_of_case("results_that_are_wanted_transposed"),
            "reduce map matmul matmul map matmul");
}
TEST(Plan, StoresNoScoresOfLargeHeadsThatMayBeMany) {
  EXPECT_EQ(families_of_case("attention_of_heads_too_large_for_the_chip").find("matmul"),
            std::string::npos);
}
TEST(Plan, AddsOneProgramAStepForHugeSizes) {
  Network net(DType::Float16);
  net.output(linear(net, net.input({net.size("rows", {}), 512}), 512));
  const jit::Plan usual = plan_of(net);
  const jit::Plan wide = plans_of(net, codegen::Target::parse("sm_86"), {true, true}).back();
  EXPECT_GT(usual.steps.back().programs.size(), 1);
  EXPECT_EQ(wide.steps.back().programs.size(), 1);
  EXPECT_EQ(wide.preparation.at(0).programs[0].source, usual.preparation.at(0).programs[0].source);
}
TEST(Plan, PadsAnOperandInTheKernelThatMakesIt) {
  EXPECT_EQ(families_of_case("products_of_widths_that_need_padding"),
            "map matmul matmul reduce matmul");
}
TEST(Plan, ConvolvesAnImageBeforeItIsEnlarged) {
  EXPECT_NE(kernels_of_case("convolutions_of_enlarged_images", {{"height", 9}})
                .find("matmul 1x170x32x32"),
            std::string::npos);
}
TEST(Plan, AddsRelativePositionsInAttention) {
  EXPECT_EQ(families_of_case("attention_with_relative_positions"), "attention matmul attention");
}
TEST(Plan, TellsAttentionWhichKeysAreMasked) {
  Network net = network_of_case("attention_that_skips_masked_keys");
  const jit::Plan plan = plan_of(net);
  EXPECT_TRUE(plan.steps.back().kernel.as<codegen::Attention>()->key_spans);
}
TEST(Plan, GrowsAConcatInPlace) {
  Network net = network_of_case("a_dense_block");
  const jit::Plan plan = plan_of(net);
  EXPECT_EQ(std::ranges::count_if(plan.buffers,
                                  [](const jit::Buffer& buffer) {
                                    return buffer.space == jit::Space::Arena &&
                                           buffer.value->is<Concat>();
                                  }),
            1);
}
TEST(Plan, TotalsRowsInTheKernelThatNormalizesThem) {
  EXPECT_EQ(families_of_case("totals_of_normalized_rows"), "reduce");
}
TEST(Plan, MergesSiblings) { EXPECT_EQ(families_of_case("sibling_products"), "matmul"); }
TEST(Plan, FinishesGatesInTheirProducts) {
  EXPECT_EQ(families_of_case("gated_layers"), "matmul reduce");
}

TEST(Plan, CopiesNoLayoutBetweenConvolutions) {
  EXPECT_EQ(families_of_case("convolution_stem_and_block"), "map matmul matmul matmul");
  EXPECT_EQ(families_of_case("group_norm_between_convolutions"), "map matmul reduce matmul");
  EXPECT_EQ(families_of_case("pixel_shuffle_of_dynamic_frames"), "map matmul matmul");
}

TEST(Plan, NormalizesOneRowInThePackedProductThatAloneReadsIt) {
  EXPECT_EQ(families_of_case("normalized_rows_of_four_bits"), "matmul matmul matmul");
  for (const auto& [rows, is_output] : {std::pair{2, false}, {1, true}}) {
    Network net(DType::Float16);
    const Value x = normalize(Norm::Rms, net.input({rows, 64}), {1}, 1e-5);
    net.output(linear(net, x, 16));
    if (is_output) net.output(x);
    net.quantize(DType::Int4);
    EXPECT_EQ(families(net), "reduce matmul");
  }
}

TEST(Plan, WritesConcatsInPlace) {
  EXPECT_EQ(families_of_case("branches_that_are_joined"), "map matmul matmul matmul matmul");
}

TEST(Plan, RunsSmallBranchesSideBySide) {
  for (const auto& [rows, expected] : {std::pair{64, ";;1 2"}, {1 << 16, ";1;1"}}) {
    Network net(DType::Float16);
    const auto branch = [&, count = rows] { return relu(linear(net, net.input({count, 64}), 64)); };
    net.output(linear(net, concat({branch(), branch()}, 1), 64));
    const jit::Plan plan = plan_of(net);
    const auto follows = [](const jit::BoundStep& step) { return join(step.follows, " "); };
    EXPECT_EQ(
        join(transformed(bind_plan(plan, bind_steps(plan.steps, {}), {}).steps, follows), ";"),
        expected);
  }
}

TEST(Plan, RotatesAndCachesKeysInTheirProduct) {
  // The maps make the angles' cosines and sines, and the mask.
  EXPECT_EQ(families_of_case("decoder_layer_for_three_tokens"), "map map matmul map attention");
}

TEST(Plan, WorksOnWeightsAtLoad) {
  Network net(DType::Float16);
  net.output(
      matmul(net.input({8, 16}), unary(Opcode::Exp, net.weight({16, 24})) * net.weight({24})));
  EXPECT_EQ(families(net), "matmul");
  EXPECT_EQ(plan_of(net).preparation.size(), 1);
}

TEST(Plan, KeepsOneCopyOfATiedEmbedding) {
  Network net(DType::Float16);
  const Value table = net.weight({100, 16});
  net.output(matmul(take(table, 0, net.input({5}, DType::Int64)), transposed(table)));
  EXPECT_TRUE(plan_of(net).preparation.empty());
}

/// Of the weights that an inference reads, as they are or as they were prepared.
int64_t resident_bytes(const std::string& name) {
  const Cases cases = all_cases();
  Network net(DType::Float16);
  std::ranges::find(cases, name, &Case::name)->build(net);
  const jit::Plan plan = plan_of(net);
  std::set<size_t> read;
  for (const jit::Step& step : plan.steps) read.insert(step.buffers.begin(), step.buffers.end());
  int64_t bytes = 0;
  for (const size_t index : read) {
    const jit::Buffer& buffer = plan.buffers[index];
    if (buffer.space == jit::Space::Weight || buffer.space == jit::Space::Prepared)
      bytes += product(buffer.shape).constant() * size_of(buffer.type);
  }
  return bytes;
}

TEST(Plan, KeepsQuantizedWeightsPacked) {
  // Each row has its codes and its scales.
  EXPECT_EQ(resident_bytes("tied_embedding_of_eight_bits"), 100 * (64 + 4));
  EXPECT_EQ(resident_bytes("tied_embedding_of_four_bits"), 100 * (32 + 2 * 2));
  EXPECT_EQ(resident_bytes("gated_layers_of_eight_bits"), 4 * 48 * (32 + 4 + 2));
  EXPECT_EQ(resident_bytes("weights_of_eight_bit_floats"), 48 * 24 + 48 * 2);
  EXPECT_EQ(resident_bytes("weights_of_four_bit_floats_with_two_scales"), 24 * (40 + 5) + 2);
  EXPECT_EQ(resident_bytes("siblings_in_several_formats"), 48 * (32 + 8 + 4) + 24 * 64);
}

TEST(Plan, MergesSiblingsThatAreQuantizedAlike) {
  EXPECT_EQ(families_of_case("gated_layers_of_eight_bits"), "matmul matmul");
  EXPECT_EQ(families_of_case("siblings_in_several_formats"), "matmul matmul");
}

/// What tensor cores are given, in each of a case's products.
std::string operands_of(const std::string& name, const std::string& target,
                        DType type = DType::Float32) {
  const Cases cases = all_cases();
  Network net(type);
  std::ranges::find(cases, name, &Case::name)->build(net);
  Names operands;
  const jit::Plan plan = plans_of(net, codegen::Target::parse(target)).back();
  for (const jit::Step& step : plan.steps) {
    if (const auto* product = std::get_if<codegen::MatrixProduct>(&step.kernel.body))
      operands.emplace_back(product->nibbles ? "nibbles" : to_string(product->type));
    if (const auto* attention = std::get_if<codegen::Attention>(&step.kernel.body))
      operands.emplace_back(to_string(attention->key_type));
  }
  return join(operands, " ");
}

TEST(Plan, MultipliesCodesOfEightBitsAsTheyAre) {
  EXPECT_EQ(operands_of("quantized_products", "sm_75"), "int8 uint8");
  EXPECT_EQ(operands_of("exact_products_that_are_requantized", "sm_86"), "uint8");
  EXPECT_EQ(operands_of("quantized_convolutions", "sm_86"), "uint8 int8 int8");
  EXPECT_EQ(operands_of("products_of_eight_bit_floats", "sm_89"), "float8e4m3fn float8e5m2");
  EXPECT_EQ(operands_of("attention_of_eight_bit_floats", "sm_89"), "float8e4m3fn");
}

TEST(Plan, MultipliesInFloat16WhereACardLacksFloatsOfEightBits) {
  EXPECT_EQ(operands_of("products_of_eight_bit_floats", "sm_86"), "float16 float16");
  EXPECT_EQ(operands_of("attention_of_eight_bit_floats", "sm_86"), "float16");
}

TEST(Plan, ExpandsIntegersOfFourBitsInPairs) {
  for (const char* name :
       {"few_rows_of_four_bits", "chosen_experts_of_four_bits", "tied_embedding_of_four_bits"})
    EXPECT_EQ(operands_of(name, "sm_86", DType::Float16), "nibbles") << name;
  EXPECT_EQ(families_of_case("chosen_experts_of_four_bits"), "matmul");
}

/// The step of the network's last product.
jit::Step last_product(Network& net, const char* target = "sm_86") {
  const jit::Plan plan = plans_of(net, codegen::Target::parse(target)).back();
  return *std::ranges::find_if(plan.steps.rbegin(), plan.steps.rend(), [](const jit::Step& step) {
    return family_of(step.kernel) == "matmul";
  });
}

TEST(Plan, ConvolvesByPatchesWithTilesAsNarrowAsTheFilters) {
  struct Layer {
    Shape image;
    Filter filter;
    std::string patch;
  };
  for (const auto& [image, filter, patch] :
       std::vector<Layer>{{{1, 64, 360, 640}, {3}, "16x16x8,"},
                          {{1, 64, 360, 640}, {12}, "16x16x16,"},
                          {{1, 24, 360, 640}, {.channels = 24, .dilation = 2}, "16x16x24,"},
                          {{1, 32, 90000}, {48, 7}, "1x256x48,"},
                          {{1, 32, 32, 64, 64}, {32}, "16x16x32,"},
                          {{8, 256, 32, 32}, {256, 3, 1, 32}, "16x16x8,"}}) {
    Network net(DType::Float16);
    net.output(convolved(net, net.input(image), filter));
    const std::string tactic = last_product(net).programs.back().tactic;
    EXPECT_TRUE(tactic.starts_with("mma halo " + patch)) << tactic;
  }
}

TEST(Plan, SumsForAGroupNormInTheConvolutionBeforeIt) {
  Network net = network_of_case("group_norms_of_convolutions");
  const codegen::Kernel kernel = last_product(net).kernel;
  EXPECT_EQ(kernel.as<codegen::MatrixProduct>()->totalled_columns, 8);
  EXPECT_EQ(transformed(kernel.stores,
                        [&](const codegen::Store& store) {
                          return kernel.buffers[store.address.buffer].type;
                        }),
            (std::vector{DType::Float16, DType::Float32, DType::Float32}));
}

TEST(Plan, PadsOddWidthsForTmaAndForWholeStores) {
  Network net(DType::Float16);
  const Value x = relu(linear(net, net.input({4096, 64}), 728));
  net.output(normalize(Norm::Softmax, linear(net, x, 1001), {1}));
  const jit::Step step = last_product(net, "sm_90");
  EXPECT_EQ(describe(step.kernel, {}), "matmul 1x4096x1024x768");
  EXPECT_TRUE(step.programs.back().tactic.starts_with("wgmma tma"));
  EXPECT_EQ(step.programs.back().source.find("scatter"), std::string::npos);
  EXPECT_EQ(families(net), "matmul matmul reduce");
}

TEST(Plan, GivesAThreadSeveralElementsOfAnOddMap) {
  const std::string kernels = kernels_of_case("large_maps_of_odd_sizes", {{"rows", 41}});
  EXPECT_NE(kernels.find("vectors of 1, 4 to a thread"), std::string::npos) << kernels;
  EXPECT_NE(kernels.find("vectors of 2, 4 to a thread"), std::string::npos) << kernels;
}

TEST(Plan, ComputesAWidenedActivationAsExactlyAsItsResultIsKept) {
  for (const DType result : {DType::Float16, DType::Float32}) {
    Network net(DType::Float16);
    net.output(cast(gelu(widened(linear(net, net.input({64, 64}), 64))), result));
    const std::string source = last_product(net).programs.back().source;
    EXPECT_EQ(source.find("fast::erf") != std::string::npos, result == DType::Float16);
  }
}

TEST(Plan, StoresOnlyTheSiblingsThatOtherKernelsRead) {
  Network net = network_of_case("siblings_that_are_partly_finished");
  const std::string source = last_product(net).programs.back().source;
  EXPECT_NE(source.find("is_up_to<Index>(run - 8, 7)"), std::string::npos) << source;
}

TEST(Plan, InterleavesWeightsRatherThanHeads) {
  Network net = network_of_case("attention_whose_heads_are_interleaved");
  EXPECT_EQ(families(net), "attention matmul");
  EXPECT_EQ(plan_of(net).steps[0].programs.back().source.find("scatter"), std::string::npos);
}

TEST(Plan, PutsSeveralSmallWindowsInABlock) {
  Network net(DType::Float16);
  const auto heads = [&] { return net.input({8192, 16, 16}); };
  net.output(attention(heads(), heads(), heads(), {}, {0.25}));
  const jit::Plan plan = plans_of(net, codegen::Target::parse("sm_90")).back();
  EXPECT_EQ(plan.steps.back().programs.back().blocks, 2048);
}

TEST(Plan, GivesEqualLayersEqualSourceAndSharesTheirMemory) {
  Network net(DType::Float16);
  Value x = net.input({64, 256});
  for (int layer = 0; layer < 8; ++layer) x = relu(linear(net, x, 256));
  net.output(x);
  const jit::Plan plan = plan_of(net);
  for (const jit::Step& step : plan.steps)
    EXPECT_EQ(step.programs[0].source, plan.steps[0].programs[0].source);
  EXPECT_EQ(bind_plan(plan, bind_steps(plan.steps, {}), {}).arena_bytes, 2 * 64 * 256 * 2);
}

TEST(Plan, IsTheSameOnAnyNumberOfThreads) {
  const auto sources = [](const jit::Plan& plan) {
    return transformed(plan.steps, [](const jit::Step& step) { return step.programs[0].source; });
  };
  for (const Case& each : all_cases()) {
    Network net(each.types.front());
    each.build(net);
    const auto target = codegen::Target::parse("sm_86");
    EXPECT_EQ(sources(plans_of(net, target, {}, 4).back()), sources(plans_of(net, target).back()))
        << each.name;
  }
}

TEST(Plan, WidensIndicesForHugeTensors) {
  Network net(DType::Float16);
  net.output(relu(net.input({net.size("n", {}), 1024})));
  EXPECT_FALSE(plan_of(net).needs_wide_indices(SymValues{{"n", 1 << 20}}));
  EXPECT_TRUE(plan_of(net).needs_wide_indices(SymValues{{"n", 1 << 21}}));
}

}  // namespace
}  // namespace ingot::tests
