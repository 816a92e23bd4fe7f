// The cost model picks few tactics for small problems, so these force each group in turn.
#include <cmath>
#include <set>

#include "ir/interpreter/interpreter.h"
#include "runtime/tools/timing.h"
#include "tests/support/cases.h"
#include "tests/support/devices.h"

namespace ingot::tests {
namespace {

class Tactics : public OnDevice {
 protected:
  /// Tries two members of each group, the best and one with splits, on the last step.
  static void expect_all_right(Network& net, const std::shared_ptr<runtime::Runtime>& on) {
    if (!on->device().target().is_gpu()) GTEST_SKIP() << "the CPU has one tactic";
    runtime::Context context(std::make_shared<runtime::Model>(on, net.engine()));
    const std::vector<Tensor> inputs = net.make_inputs({});
    set_inputs(context, inputs);
    // The interpreter rounds no rows. RoundedRows compares the usual tactic with it.
    if (on->target().rounds_activations) context.enqueue();
    const Tensor expected = on->target().rounds_activations
                                ? context.read_output("y0")
                                : interpret(net.graph(), net.engine()->weights, inputs)[0];
    const jit::Step step = *inference_of(context).binding.steps.back().step;
    const Digest key = runtime::work_key(step, {});
    std::set<std::pair<std::string, bool>> tried;
    codegen::Programs programs;
    for (const codegen::Candidate& candidate : list_candidates(step.kernel, on->target(), {})) {
      if (tried.emplace(candidate.group, candidate.tactic.find("split") != std::string::npos)
              .second) {
        programs.push_back(candidate.generate());
      }
    }
    ASSERT_GT(programs.size(), 2);
    on->loader().load(programs);
    for (const codegen::Program& program : programs) {
      on->loader().put_tactic(key, program.tactic);
      context.model().forget_variants();
      context.configure({});
      ASSERT_EQ(inference_of(context).binding.steps.back().program->tactic, program.tactic);
      context.enqueue();
      context.queue().zero(context.ports().result("y0").address, expected.byte_size());
      context.enqueue();  // Which needs the first to have left its counters at zero.
      EXPECT_EQ(difference(context.read_output("y0"), expected,
                           tolerance_for(net.type(), on->device().target())),
                "")
          << program.tactic;
    }
    on->loader().put_tactic(key, step.programs.back().tactic);  // Other tests share the runtime.
  }
};

TEST_P(Tactics, OfProductsAreAllRight) {
  Network net(DType::Float16);
  net.output(relu(linear(net, net.input({141, 712}), 104)));
  expect_all_right(net, runtime());
}

TEST_P(Tactics, OfSlidingWindowsAreAllRight) {
  for (const int64_t stride : {1, 2}) {
    Network net(DType::Float16);
    const Value x = move_axis(net.input({2, 6, 23, 48}), 3, 1);
    net.output(move_axis(relu(convolved(net, x, {48, 5, stride, 48})), 1, 3));
    expect_all_right(net, runtime());
  }
}

TEST_P(Tactics, OfProductsWithPackedWeightsAreAllRight) {
  Network net(DType::Float16);
  net.output(relu(linear(net, net.input({70, 712}), 72)));
  net.quantize(DType::Int4);
  expect_all_right(net, runtime());
}

TEST_P(Tactics, OfRoundedRowsAndPackedWeightsAreAllRight) {
  Network net(DType::Float16);
  net.output(linear(net, net.input({70, 640}), 264));
  net.quantize(DType::Int4);
  expect_all_right(net, runtime({.rounds_activations = true}));
}

TEST_P(Tactics, OfProductsWithFloat32SumsAreAllRight) {
  Network net(DType::Float16);
  net.output(linear(net, net.input({70, 264}), 40));
  expect_all_right(net, runtime({.allow_fp16_sums = false}));
}

TEST_P(Tactics, SumInFloat16OnlyWhenAllowedAndFaster) {
  Network net(DType::Float16);
  net.output(linear(net, net.input({70, 264}), 40));
  const std::vector<Tensor> inputs = net.make_inputs({});
  const auto result = [&](bool allow_fp16_sums) {
    runtime::Context context(std::make_shared<runtime::Model>(
        runtime({.allow_fp16_sums = allow_fp16_sums}), net.engine()));
    set_inputs(context, inputs);
    context.enqueue();
    return std::string(text_of(context.read_output("y0").data.bytes));
  };
  const bool is_geforce =
      contains(Ints{75, 86, 89, 120}, runtime()->device().target().architecture);
  EXPECT_EQ(result(true) != result(false), is_geforce);
}

TEST_P(Tactics, OfProductsOfManyTilesAreAllRight) {
  Network net(DType::Float16);
  const Value both = linear(net, net.input({2, 350, 136}), 320);
  net.output(silu(half_of(both, 1)) * half_of(both, 0));
  expect_all_right(net, runtime({.allow_fp16_sums = false, .processors = 2}));
}

TEST_P(Tactics, OfProductsOfManyTilesWithFloat16SumsAreAllRight) {
  Network net(DType::Float16);
  net.output(linear(net, net.input({2, 350, 136}), 160));
  expect_all_right(net, runtime({.processors = 2}));
}

TEST_P(Tactics, OfBatchedProductsAreAllRight) {
  Network net(DType::BFloat16);
  net.output(matmul(net.input({3, 70, 264}), transposed(net.input({3, 96, 264}))));
  expect_all_right(net, runtime());
}

TEST_P(Tactics, OfStridedConvolutionsAreAllRight) {
  Network net(DType::Float16);
  const Value x = net.input({3, 128, 13, 16});
  const Value padded = pad(x, {0, 0, 2, 0}, {0, 0, 1, 3}, scalar_like(x, 0));
  net.output(conv(padded, net.weight({32, 128, 2, 3}, 768), {{1, 2}, {3, 2}}));
  expect_all_right(net, runtime());
}

TEST_P(Tactics, OfExactProductsAreAllRight) {
  Network net(DType::Float32);
  net.output(linear(net, net.input({141, 204}), 72));
  expect_all_right(net, runtime({.allow_tf32 = false}));
}

TEST_P(Tactics, OfConvolutionsAreAllRight) {
  Network net(DType::Float16);
  net.output(convolved(net, net.input({2, 64, 9, 19}), {40}));
  expect_all_right(net, runtime());
}

TEST_P(Tactics, OfWideConvolutionsWithFloat32SumsAreAllRight) {
  Network net(DType::Float16);
  net.output(convolved(net, net.input({1, 96, 18, 5}), {128}));
  expect_all_right(net, runtime({.allow_fp16_sums = false}));
}

TEST_P(Tactics, OfConvolutionsWithPackedFiltersAreAllRight) {
  Network net(DType::Float16);
  net.output(convolved(net, net.input({1, 32, 18, 5}), {64}));
  net.quantize(DType::Int8);
  expect_all_right(net, runtime());
}

TEST_P(Tactics, OfUnpaddedConvolutionsAreAllRight) {
  Network net(DType::BFloat16);
  const Value x = net.input({1, 16, 70, 21});
  net.output(conv(x, net.weight({12, 16, 5, 2}, 160), {{1, 1}, {1, 1}}));
  expect_all_right(net, runtime());
}

TEST_P(Tactics, OfDilatedConvolutionsOfFewFiltersAreAllRight) {
  Network net(DType::Float16);
  net.output(convolved(net, net.input({2, 24, 53, 2}), {.channels = 3, .dilation = 3}));
  expect_all_right(net, runtime());
}

TEST_P(Tactics, OfConvolutionsInOneDimensionAreAllRight) {
  Network net(DType::Float32);
  net.output(convolved(net, net.input({2, 12, 531}), {.channels = 24, .size = 7, .dilation = 2}));
  expect_all_right(net, runtime());
}

TEST_P(Tactics, OfConvolutionsOfManyTapsAreAllRight) {
  Network net(DType::Float16);
  net.output(convolved(net, net.input({1, 48, 70}), {.channels = 96, .size = 32, .groups = 2}));
  expect_all_right(net, runtime());
}

TEST_P(Tactics, OfGroupedConvolutionsOfVolumesAreAllRight) {
  Network net(DType::Float16);
  net.output(conv(with_margin(net.input({2, 160, 4, 5, 3}), 1), net.weight({72, 80, 3, 3, 2}, 1440),
                  {{2, 1, 1}, {1, 1, 2}, 2}));
  expect_all_right(net, runtime({.allow_fp16_sums = false}));
}

TEST_P(Tactics, OfAttentionAreAllRight) {
  Network net(DType::Float16);
  net.output(attention(net.input({2, 135, 40}), net.input({2, 200, 40}), net.input({2, 200, 24}),
                       net.input({135, 200}), {0.3}));
  expect_all_right(net, runtime());
}

TEST_P(Tactics, OfAttentionToWholeGroupsOfKeysAreAllRight) {
  Network net(DType::Float16);
  net.output(attention(net.input({2, 20, 72}), net.input({2, 160, 72}), net.input({2, 160, 72}),
                       net.input({2, 20, 160}), {0.2}));
  expect_all_right(net, runtime());
}

TEST_P(Tactics, OfAttentionInSmallWindowsAreAllRight) {
  Network net(DType::Float16);
  net.output(attention(net.input({7, 15, 24}), net.input({7, 41, 24}), net.input({7, 41, 24}),
                       net.input({7, 15, 41}), {0.3}));
  expect_all_right(net, runtime());
}

TEST_P(Tactics, OfMaskedAttentionAreAllRight) {
  Network net(DType::Float16);
  const Shape scores{70, 544};
  const Value sees = less(iota(net.graph(), scores, 1), iota(net.graph(), scores, 0) * 3 + 140);
  const Value q = net.input({2, 70, 16});
  net.output(attention(q, net.input({2, 544, 16}), net.input({2, 544, 16}),
                       where(sees, scalar_like(q, 0), scalar_like(q, -INFINITY)), {0.3}));
  expect_all_right(net, runtime());
}

TEST_P(Tactics, OfWideAttentionAreAllRight) {
  Network net(DType::BFloat16);
  const auto heads = [&](int64_t rows) { return transpose(net.input({rows, 2, 80}), {1, 0, 2}); };
  const Values inputs{heads(70), heads(301), heads(301)};
  net.output(attention(inputs[0], inputs[1], inputs[2], {}, {0.2}));
  expect_all_right(net, runtime());
}

TEST_P(Tactics, OfReductionsAreAllRight) {
  Network net(DType::Float16);
  net.output(reduce(Opcode::Max, net.input({700, 24}), {0}));
  expect_all_right(net, runtime());
}

TEST_P(Tactics, OfSortsAreAllRight) {
  Network net;
  net.output(sorted_places(net.input({3, 2500}), true, 40));
  expect_all_right(net, runtime());
}

TEST_P(Tactics, OfScansAreAllRight) {
  Network net;
  net.output(scan(net.input({2, 4500}, DType::Int64), 1));
  expect_all_right(net, runtime());
}

TEST_P(Tactics, OfFourierTransformsAreAllRight) {
  Network net;
  const Value z = net.input({37, 60, 2});
  net.output(net.graph().add({Fft{}, z->type, z->shape, {z}}));
  expect_all_right(net, runtime({.allow_tf32 = false}));
}

TEST_P(Tactics, OfRecurrentLayersAreAllRight) {
  using enum Activation;
  Network net;
  net.output(recurrent(net, {Recurrence::Cell::Lstm, true, false, INFINITY, {Sigmoid, Tanh, Tanh}},
                       {1, 9, 20}, 5, net.input({9}, DType::Int64, 6)));
  expect_all_right(net, runtime({.allow_tf32 = false}));
}

TEST_P(Tactics, OfRecurrentLayersWithTwoRoundsToAStepAreAllRight) {
  using enum Activation;
  Network net;
  net.output(recurrent(
      net, {Recurrence::Cell::Gru, true, false, INFINITY, {Sigmoid, Tanh, HardSigmoid, Softsign}},
      {2, 5, 37}, 6, net.input({5}, DType::Int64, 7)));
  expect_all_right(net, runtime({.allow_tf32 = false}));
}

TEST_P(Tactics, OfRecurrentLayersOfSixteenBitsAreAllRight) {
  using enum Activation;
  Network net(DType::Float16);
  net.output(recurrent(net, {Recurrence::Cell::Gru, false, true, INFINITY, {Sigmoid, Tanh}},
                       {1, 5, 37}, 6, net.input({5}, DType::Int64, 7)));
  expect_all_right(net, runtime());
}

TEST_P(Tactics, TuningKeepsResultsAndState) {
  Network net(DType::Float16);
  const Value state = net.input({24, 32});
  net.alias(net.output(linear(net, state, 32)), state);
  runtime::Context context(std::make_shared<runtime::Model>(runtime(), net.engine()));
  const std::vector<Tensor> inputs = net.make_inputs({});
  set_inputs(context, inputs);
  tune(context, 3);
  const Digest first = find_alike(inference_of(context)).front().key;
  EXPECT_EQ(runtime()->loader().find_tactic(first).has_value(),
            runtime()->device().target().is_gpu());
  context.enqueue();
  EXPECT_EQ(difference(context.read_output("y0"),
                       interpret(net.graph(), net.engine()->weights, inputs)[0],
                       tolerance_for(net.type(), runtime()->device().target())),
            "");
}

TEST_P(Tactics, TuningOneShapeLeavesOthersRight) {
  Network net(DType::Float16);
  net.output(linear(net, net.input({net.size("rows", {7, 24}), 32}), 32));
  runtime::Context context(std::make_shared<runtime::Model>(runtime(), net.engine()));
  set_inputs(context, net.make_inputs({{"rows", 24}}));
  tune(context, 3);
  context.configure({runtime::Strategy::Eager});
  const runtime::Variant& variant = inference_of(context).variant;
  EXPECT_EQ(runtime()
                ->loader()
                .find_tactic(runtime::work_key(variant.steps->back(), variant.sizes))
                .has_value(),
            runtime()->device().target().is_gpu());
  EXPECT_EQ(compare_with_interpreter(net, runtime()), "");
}

TEST_P(Tactics, OfLayersThatDifferOnlyInTheirSliceAreRight) {
  const auto on = runtime();
  if (!on->target().is_gpu()) GTEST_SKIP() << "the CPU has one tactic";
  Network net(DType::Float16);
  const Value biases = net.input({1024});
  for (const int64_t start : {256, 512, 768})
    net.output(linear(net, net.input({24, 32}), 32) + slice(biases, 0, start, 32));
  runtime::Context context(std::make_shared<runtime::Model>(on, net.engine()));
  set_inputs(context, net.make_inputs({}));
  EXPECT_EQ(find_alike(inference_of(context)).size(), 3) << "the tuner may swap their launches";
  for (const jit::Step& step : *inference_of(context).variant.steps) {
    const std::string tactic = list_candidates(step.kernel, on->target(), {}).at(1).tactic;
    ASSERT_NE(tactic, step.programs.back().tactic);
    on->loader().put_tactic(runtime::work_key(step, {}), tactic);
  }
  EXPECT_EQ(compare_with_interpreter(net, on), "");
}

INGOT_ON_DEVICES(Tactics, all_devices());

}  // namespace
}  // namespace ingot::tests
