// Kernels that are much alike take one program. Their cases, in tests/support/, check the results.
#include <gtest/gtest.h>

#include <set>

#include "tests/support/cases.h"

namespace ingot::tests {
namespace {

using Sources = std::set<std::string>;

Sources sources_of(const jit::Plan& plan, std::string_view family) {
  Sources sources;
  for (const jit::Step& step : plan.steps) {
    for (const codegen::Program& program : step.programs) {
      if (family_of(step.kernel) == family) sources.insert(program.source);
    }
  }
  return sources;
}

jit::Plan plan_for(Network& net, const char* target) {
  return plans_of(net, codegen::Target::parse(target)).front();
}

jit::Plan plan_of_products(const Sym& rows, const Ints& depths, const char* target = "sm_90") {
  Network net(DType::Float16);
  for (const int64_t depth : depths) {
    const Sym own = rows == 0 ? net.size("rows", {1}) : rows;
    net.output(linear(net, net.input({own, depth}), 1024));
  }
  return plan_for(net, target);
}

TEST(SharedCode, LeavesOnlyWhatDiffersToArguments) {
  const jit::Plan plan = plan_of_products(1024, {1024, 1536, 1024});
  const Sources sources = sources_of(plan, "matmul");
  ASSERT_EQ(sources.size(), 1);
  EXPECT_NE(sources.begin()->find("sizes{1024, 1024, int(n0)}"), std::string::npos);
  const auto steps = [&](size_t i) { return plan.steps[i].programs.back().scalars.front(); };
  EXPECT_EQ((Syms{steps(0), steps(1), steps(2)}), (Syms{16, 24, 16}));
}

TEST(SharedCode, LeavesTheGridOpenInLongProductsAlone) {
  const auto count_programs = [](int64_t rows, int64_t depth) {
    Network net(DType::Float16);
    for (const int64_t own : {rows, 2 * rows})
      net.output(linear(net, net.input({own, depth}), 256));
    const jit::Plan plan = plan_for(net, "sm_90");
    EXPECT_EQ(plan.steps[0].programs.back().tactic, plan.steps[1].programs.back().tactic);
    return sources_of(plan, "matmul").size();
  };
  EXPECT_EQ(count_programs(65536, 2048), 1);
  EXPECT_EQ(count_programs(128, 64), 2);
}

TEST(SharedCode, KeepsAllNumbersOfLayersThatAreTheSame) {
  const jit::Plan plan = plan_of_products(4096, {1024, 1024});
  EXPECT_EQ(sources_of(plan, "matmul"), sources_of(plan_of_products(4096, {1024}), "matmul"));
  EXPECT_TRUE(plan.steps[0].programs.back().scalars.empty());
}

TEST(SharedCode, KeepsAKernelsIdentityForTheTuner) {
  const auto identity = [](const Ints& depths, size_t step) {
    return plan_of_products(4096, depths).steps[step].programs.back().identity;
  };
  EXPECT_EQ(identity({1024, 1536}, 0), identity({1024}, 0));
  EXPECT_EQ(identity({1024, 1536}, 1), identity({1536}, 0));
  EXPECT_NE(identity({1024}, 0), identity({1536}, 0));
}

TEST(SharedCode, DividesByReciprocals) {
  Network net(DType::Float16);
  for (const int64_t width : {24, 40}) net.output(net.input({64, width}) * net.input({width}));
  const Sources sources = sources_of(plan_for(net, "sm_86"), "map");
  ASSERT_EQ(sources.size(), 1);
  EXPECT_NE(sources.begin()->find("Divisor{"), std::string::npos);
}

TEST(SharedCode, LetsGenericProductsTakeEachOthersTilings) {
  const Ints depths{512, 768, 1024, 1536, 2048, 3072, 4096};
  std::set<std::string> apart;
  for (const int64_t depth : depths) {
    for (const jit::Plan plan = plan_of_products(0, {depth}, "sm_86");
         const codegen::Program& program : plan.steps[0].programs)
      apart.insert(program.tactic);
  }
  EXPECT_LT(sources_of(plan_of_products(0, depths, "sm_86"), "matmul").size(), apart.size());
}

}  // namespace
}  // namespace ingot::tests
