// Runs of float16 sums must lose no result that float32 sums would give.
#include <cmath>

#include "ir/vocabulary/idioms.h"
#include "tests/support/cases.h"
#include "tests/support/devices.h"

namespace ingot::tests {
namespace {

class HalfSums : public OnDevice {
 protected:
  Value all(Shape shape, double value) {
    return net.input(std::move(shape), DType::Float16, std::vector<Scalar>{value});
  }

  /// A run of `size` and a run of its opposite, whose last element spoils the balance.
  static std::vector<Scalar> nearly_balanced(double size, size_t run) {
    auto elements = concatenated(std::vector<Scalar>(run, size), std::vector<Scalar>(run, -size));
    elements.back() = -size / 2;
    return elements;
  }

  Network net{DType::Float16};
};

TEST_P(HalfSums, OverflowInAProductLosesNothing) {
  const Value x = net.input({70, 256}, DType::Float16, nearly_balanced(2048, 128));
  net.output(matmul(x, all({256, 64}, 8)));
  EXPECT_EQ(compare_with_interpreter(net, runtime()), "");
}

TEST_P(HalfSums, OverflowInOneRowLeavesTheOthersRight) {
  const Value x = concat(
      {net.input({150, 1024}), net.input({1, 1024}, DType::Float16, nearly_balanced(4096, 512))},
      0);
  net.output(matmul(settled(x), all({1024, 32}, 2)));
  EXPECT_EQ(compare_with_interpreter(net, runtime()), "");
}

TEST_P(HalfSums, OverflowInAConvolutionByPatchesLosesNothing) {
  const Value x =
      move_axis(net.input({1, 34, 34, 128}, DType::Float16, nearly_balanced(2048, 64)), 3, 1);
  net.output(conv(x, all({32, 128, 3, 3}, 1), {{1, 1}, {1, 1}}));
  const auto on = runtime({.processors = 2});
  ASSERT_TRUE(
      plans_of(net, on->target())[0].steps.back().programs[0].tactic.starts_with("mma halo"));
  EXPECT_EQ(compare_with_interpreter(net, on), "");
}

TEST_P(HalfSums, OverflowOfWeightedValuesLosesNothing) {
  const Value v = net.input({2, 192, 16}) * 100 + 30000;
  net.output(attention(net.input({2, 70, 16}), net.input({2, 192, 16}), settled(v), {}, {0.05}));
  EXPECT_EQ(compare_with_interpreter(net, runtime()), "");
}

TEST_P(HalfSums, OverflowOfPagedValuesLosesNothing) {
  const Value q = net.input({1, 100, 2, 16});
  const Value k = net.input({256, 1, 16});
  Graph& graph = net.graph();
  net.output(graph.add(
      {PagedAttention{256, 0.05},
       q->type,
       q->shape,
       {q, k, all(k->shape, 30000), filled(graph, DType::Int64, {1, 1}, 0),
        filled(graph, DType::Int64, {1}, 50), filled(graph, DType::Float32, {2}, -HUGE_VAL)}}));
  EXPECT_EQ(compare_with_interpreter(net, runtime()), "");
}

TEST_P(HalfSums, InfinitiesStayInfinite) {
  net.output(matmul(
      net.input({40, 128}, DType::Float16, concatenated({HUGE_VAL}, std::vector<Scalar>(300, 0.5))),
      net.input({128, 32})));
  EXPECT_EQ(compare_with_interpreter(net, runtime()), "");
}

TEST_P(HalfSums, ScoresNearAThousandKeepTheirFractions) {
  // Every product of two features is near 16, and a row's scores differ by a few.
  const auto near_four = [&](int64_t rows) {
    return settled(net.input({2, rows, 64}) * 0.0625 + 4);
  };
  const Values x{near_four(40), near_four(96), net.input({2, 96, 64})};
  net.output(attention(x[0], x[1], x[2], {}, {1}));
  EXPECT_EQ(compare_with_interpreter(net, runtime()), "");
}

INGOT_ON_DEVICES(HalfSums, (std::vector<std::string>{"emulated_sm_75", "emulated_sm_86",
                                                     "emulated_sm_120", "gpu_sm_75", "gpu_sm_86"}));

/// Whether each product in the plan has float16 sums.
std::vector<bool> half_sums_in(Network& net,
                               const codegen::Target& target = codegen::Target::parse("rtx3060")) {
  std::vector<bool> found;
  for (const jit::Plan& plan : plans_of(net, target)) {
    for (const jit::Step& step : plan.steps) {
      if (step.kernel.as<codegen::MatrixProduct>() != nullptr)
        found.push_back(step.programs.back().source.find("HalfSumLoop") != std::string::npos);
    }
  }
  return found;
}

TEST(PlansWithHalfSums, EndAtTheProductBeforeAnExponentialOrAPosition) {
  for (const auto last : std::to_array<Value (*)(Value)>(
           {[](Value x) { return normalize(Norm::Softmax, x * 2, {1}); },
            [](Value x) { return unary(Opcode::Exp, x); },
            [](Value x) { return unary(Opcode::Cos, x); }})) {
    Network net(DType::Float16);
    net.output(last(linear(net, silu(linear(net, net.input({40, 64}), 64)), 64)));
    EXPECT_EQ(half_sums_in(net), (std::vector{true, false}));
  }
}

TEST(PlansWithHalfSums, SpareScoresThatAreStored) {
  Network net(DType::Float16);
  const Value x = net.input({2, 40, 512});
  net.output(attention(x, x, x, {}, {0.1}));
  EXPECT_EQ(half_sums_in(net), (std::vector{false, true}));
}

}  // namespace
}  // namespace ingot::tests
