// Every family of kernels, through NVRTC for every architecture. None of this needs a GPU.
#include "jit/compile/nvrtc.h"

#include <gtest/gtest.h>

#include <set>

#include "jit/fuse/plan.h"
#include "support/os.h"
#include "support/thread_pool.h"
#include "tests/support/cases.h"

namespace ingot::tests {
namespace {

class Compiling : public testing::TestWithParam<std::string> {
 protected:
  void add_plan(Network& net, bool wide_indices = false) {
    const jit::Plan plan = plans_of(net, target, {true, wide_indices}).back();
    for (const jit::Step& step : plan.steps) {
      for (const codegen::Program& program : step.programs) add(program);
    }
  }

  /// The best of each group of the last step's tactics.
  void add_groups(Network& net) {
    const jit::Plan plan = plans_of(net, target).back();
    std::set<std::string> groups;
    for (const codegen::Candidate& candidate :
         list_candidates(plan.steps.back().kernel, target, {})) {
      if (groups.insert(candidate.group).second) add(candidate.generate());
    }
  }

  void add(const codegen::Program& program) {
    if (!contains(transformed(programs, [](auto& x) { return x.source; }), program.source))
      programs.push_back(program);
  }

  void expect_all_to_fit_in_registers() {
    const jit::Nvrtc nvrtc(target, {});
    std::vector<std::string> logs(programs.size());
    ThreadPool(os::processor_count()).for_each(std::ssize(programs), [&](int64_t i) {
      logs[i] = nvrtc.compile_with_log(programs[i].source).log;
    });
    ASSERT_FALSE(programs.empty());
    for (size_t i = 0; i < programs.size(); ++i) {
      const std::string details = programs[i].tactic + "\n" + logs[i] + programs[i].source;
      EXPECT_LE(programs[i].shared_bytes, target.shared_bytes) << details;
      EXPECT_EQ(logs[i].find("Performance Loss"), std::string::npos) << details;
      // A header must give no warning. The generated source may name an index that it never uses.
      for (const std::string& line : split(logs[i], '\n'))
        EXPECT_TRUE(line.find("): warning") == std::string::npos || line.starts_with("kernel.cu"))
            << details;
      if (nvrtc.makes_ptx()) continue;  // That has no registers yet.
      if (programs[i].entry == "ingot_map" || programs[i].entry == "ingot_reduce") continue;
      EXPECT_NE(logs[i].find(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"),
                std::string::npos)
          << details;
    }
  }

  codegen::Target target = codegen::Target::parse(GetParam());
  codegen::Programs programs;
};

TEST_P(Compiling, EveryKindOfKernelInEveryType) {
  const std::set<std::string> kinds{"casts_and_logic",
                                    "norms",
                                    "pools",
                                    "transpositions",
                                    "gathers",
                                    "scatters",
                                    "linear_with_epilogue",
                                    "gated_layers",
                                    "gated_layers_of_eight_bits",
                                    "few_rows_of_four_bits",
                                    "many_columns_of_four_bits",
                                    "quantized_products",
                                    "products_of_eight_bit_floats",
                                    "attention_of_eight_bit_floats",
                                    "products_in_blocks",
                                    "weights_of_four_bit_floats_with_two_scales",
                                    "convolution_stem_and_block",
                                    "depthwise_convolutions",
                                    "attention_without_a_mask",
                                    "attention_of_wide_heads",
                                    "attention_of_dynamic_and_wide_heads",
                                    "attention_of_heads_too_large_for_the_chip",
                                    "encoder_layer_of_dynamic_sizes",
                                    "decoder_layer_for_three_tokens",
                                    "paged_attention",
                                    "scans_of_any_length",
                                    "top_k_of_long_rows",
                                    "suppression_of_boxes",
                                    "fourier_transforms",
                                    "fourier_transforms_of_any_length",
                                    "fourier_transforms_of_quiet_bins",
                                    "recurrent_layers",
                                    "samples_of_many_channels"};
  for (const Case& example : all_cases()) {
    for (const DType type : kinds.contains(example.name) ? example.types : std::vector<DType>()) {
      Network net(type);
      example.build(net);
      add_plan(net);
    }
  }
  expect_all_to_fit_in_registers();
}

TEST_P(Compiling, EveryTileOfALargeConvolution) {
  Network net(DType::Float16);
  const Value x = convolved(net, net.input({8, 64, 56, 56}), {256, 1});
  net.output(move_axis(relu(convolved(net, x, {256}) + x), 1, 3));
  add_groups(net);
  target.allow_fp16_sums = false;
  add_groups(net);
  expect_all_to_fit_in_registers();
}

TEST_P(Compiling, AConvolutionOfLargeFrames) {
  Network net(DType::Float16);
  const Value x = convolved(net, net.input({1, 3, 720, 1280}), {64});
  net.output(convolved(net, relu(convolved(net, x, {64}) + x), {12}));
  add_plan(net);
  expect_all_to_fit_in_registers();
}

TEST_P(Compiling, AConvolutionOfAnySizeWithoutDividingForEachPixel) {
  Network net(DType::Float16);
  const Shape shape{net.size("images", {}), 40, net.size("height", {}), net.size("width", {})};
  net.output(convolved(net, net.input(shape), {.channels = 128, .stride = 2}));
  const jit::Plan plan = plans_of(net, target).back();
  for (const jit::Step& step : plan.steps) {
    const std::string ptx = jit::Nvrtc(target, {}).list(step.programs.back().source).ptx;
    const auto divides = [](const std::string& line) {
      return line.starts_with("\tdiv.") || line.starts_with("\trem.");
    };
    // A product finds its tile with four.
    EXPECT_LE(std::ranges::count_if(split(ptx, '\n'), divides), 4) << step.programs.back().tactic;
  }
}

TEST_P(Compiling, ConvolutionsWithFloat32Sums) {
  Network net(DType::Float16);
  net.output(convolved(net, convolved(net, net.input({1, 64, 512, 512}), {64}), {256, 1}));
  target.allow_fp16_sums = false;
  add_plan(net);
  expect_all_to_fit_in_registers();
}

TEST_P(Compiling, EveryTileOfALargeFloat32Product) {
  for (const bool allow_tf32 : {true, false}) {
    Network net(DType::Float32);
    net.output(gelu(linear(net, net.input({4000, 256}), 1024)));
    target.allow_tf32 = allow_tf32;
    add_groups(net);
  }
  expect_all_to_fit_in_registers();
}

TEST_P(Compiling, ALargeGatedLayerInExactFloat32) {
  Network net(DType::Float32);
  const Value x = net.input({4000, 256});
  net.output(silu(linear(net, x, 1024)) * linear(net, x, 1024));
  target.allow_tf32 = false;
  add_plan(net);
  expect_all_to_fit_in_registers();
}

TEST_P(Compiling, EveryTileOfALargeProductOfFourBits) {
  Network net(DType::Float16);
  net.output(gelu(linear(net, net.input({4000, 256}), 1024)));
  net.quantize(DType::Int4);
  add_groups(net);
  expect_all_to_fit_in_registers();
}

TEST_P(Compiling, EveryTileOfALargeProductOfRoundedRows) {
  target.rounds_activations = true;
  for (const DType codes : {DType::Int4, DType::Float8E4M3FN, DType::Float4E2M1}) {
    Network net(DType::Float16);
    net.output(gelu(linear(net, net.input({4000, 1024}), 1024)));
    net.quantize(codes);
    add_groups(net);
  }
  expect_all_to_fit_in_registers();
}

TEST_P(Compiling, EveryTileOfAGatedProductOfRoundedRows) {
  target.rounds_activations = true;
  Network net(DType::Float16);
  const Value both = linear(net, net.input({512, 2048}), 1024);
  net.output(silu(half_of(both, 1)) * half_of(both, 0));
  net.quantize(DType::Int4);
  add_groups(net);
  expect_all_to_fit_in_registers();
}

TEST_P(Compiling, EveryBlockingOfLongAttention) {
  for (const int64_t length : {1500, 1024}) {
    Network net(DType::Float16);
    const Shape shape{16, length, 64};
    net.output(attention(net.input(shape), net.input(shape), net.input(shape),
                         net.input({length, length}), {0.125}));
    add_groups(net);
  }
  expect_all_to_fit_in_registers();
}

TEST_P(Compiling, EveryBlockingOfAttentionInExactFloat32) {
  target.allow_tf32 = false;
  for (const int64_t features : {64, 128}) {
    Network net(DType::Float32);
    const Sym length = net.size("length", {});
    const Shape shape{16, length, features};
    net.output(attention(net.input(shape), net.input(shape), net.input(shape),
                         net.input({length, length}), {0.125}));
    add_groups(net);
  }
  expect_all_to_fit_in_registers();
}

TEST_P(Compiling, EveryBlockingOfAttentionInSlabs) {
  for (const auto& [type, has_bias] :
       {std::pair(DType::Float16, false), {DType::Float16, true}, {DType::Float32, true}}) {
    Network net(type);
    const Shape shape{net.size("length", {}), 512};
    const Value bias = has_bias ? net.input({shape[0], shape[0]}) : Value();
    net.output(attention(net.input(shape), net.input(shape), net.input(shape), bias, {0.125}));
    const codegen::Kernel generic = plans_of(net, target).back().steps.back().kernel;
    const codegen::Kernel special = specialize(generic, {{"length", 1000}}).value();
    for (const codegen::Candidate& candidate : list_candidates(special, target, {})) {
      if (!candidate.tactic.ends_with("split 4") && !candidate.tactic.ends_with("step")) continue;
      add(candidate.generate());
    }
  }
  expect_all_to_fit_in_registers();
}

TEST_P(Compiling, IndicesOf64Bits) {
  Network net(DType::Float16);
  const Value y = convolved(net, net.input({1, 16, net.size("height", {}), 64}), {32});
  net.output(normalize(Norm::Softmax, y, {1}));
  add_plan(net, true);
  expect_all_to_fit_in_registers();
}

INSTANTIATE_TEST_SUITE_P(For, Compiling,
                         testing::Values("sm_75", "sm_86", "sm_87", "sm_89", "sm_90a", "sm_110",
                                         "sm_120", "sm_121"),
                         [](const auto& x) { return x.param; });

}  // namespace
}  // namespace ingot::tests
