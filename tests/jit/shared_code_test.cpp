// Kernels that are much alike take one program. Cases in tests/support/ check more results.
#include <gtest/gtest.h>

#include <regex>
#include <set>

#include "codegen/cuda/common/sharing.h"
#include "tests/support/cases.h"
#include "tests/support/devices.h"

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
  EXPECT_TRUE(std::regex_search(*sources.begin(), std::regex(R"(sizes\{[0-9*, ]+int\(n0\)\})")));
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

TEST(SharedCode, GivesAGenericProductTheSameSourceInAnyPlan) {
  const Sources alone = sources_of(plan_of_products(0, {1024}), "matmul");
  EXPECT_EQ(sources_of(plan_of_products(0, {1024, 1088}), "matmul"), alone);
  EXPECT_NE(alone.begin()->find("run * 8"), std::string::npos);
}

TEST(SharedCode, SpecializesARareKernelAsAnyOther) {
  Network net(DType::Float16);
  net.output(reduce(Opcode::Add, net.input({net.size("rows", {1}), 1024}), {1}));
  const auto target = codegen::Target::parse("sm_86");
  const jit::Step step = plans_of(net, target, {.wide_indices = true}).front().steps.front();
  const codegen::Kernel special = specialize(step.kernel, {{"rows", 1 << 22}}).value();
  EXPECT_TRUE(step.programs.back().tactic.starts_with("vectors of 2"));
  EXPECT_TRUE(codegen::generate({&special}, target)[0][0].tactic.starts_with("vectors of 8"));
}

/// Maps, of which no two can share a source.
void add_crowd(Network& net) {
  for (int factor = 2; factor < 66; ++factor) net.output(net.input({8}) * factor);
}

/// Short kernels, in pairs that differ only in their sizes.
void add_pairs(Network& net) {
  for (const int64_t count : {2, 3}) {
    net.output(linear(net, net.input({64 * count, 64}), 32 * count));
    net.output(reduce(Opcode::Add, net.input({3, 5, 8 * count}), {1}));
    const auto heads = [&](int64_t tokens) { return net.input({2, tokens, 32}); };
    net.output(attention(heads(9 * count), heads(7 * count), heads(7 * count), {}, {0.3}));
  }
}

TEST(SharedCode, OpensTheSizesOfShortKernelsOnlyInACrowd) {
  Network net(DType::Float16);
  add_pairs(net);
  const jit::Plan plain = plan_for(net, "sm_90");
  add_crowd(net);
  const jit::Plan crowded = plan_for(net, "sm_90");
  for (const char* family : {"matmul", "reduce", "attention"}) {
    EXPECT_EQ(sources_of(plain, family).size(), 2) << family;
    EXPECT_EQ(sources_of(crowded, family).size(), 1) << family;
  }
}

/// Among programs of 10,000 clocks each, the first may stand in for all the others.
int64_t stand_ins_taken(int count, double loss) {
  const auto numbered = [](int i) {
    return codegen::Program{.source = std::to_string(i), .entry = {}, .tactic = "", .clocks = 1e4};
  };
  codegen::Programs programs;
  for (int i = 0; i < count; ++i) {
    programs.push_back(numbered(i));
    if (i > 0) programs.back().stand_ins.push_back({"", loss, [=] { return numbered(0); }});
  }
  std::vector<codegen::Program*> all;
  for (codegen::Program& program : programs) all.push_back(&program);
  codegen::cuda::share_code(all);
  return std::ranges::count(programs, "0", &codegen::Program::source) - 1;
}

TEST(SharedCode, LetsOnlyACrowdLoseTimeToStandInsAndLittleOfIt) {
  EXPECT_EQ(stand_ins_taken(64, 0), 63);
  EXPECT_EQ(stand_ins_taken(64, 1), 0);
  EXPECT_EQ(stand_ins_taken(100, 1), 99);
  EXPECT_EQ(stand_ins_taken(100, 1900), 10);  // They may lose 20,000 clocks,
  EXPECT_EQ(stand_ins_taken(100, 2600), 0);   // and 2,500 for one source.
}

using CrowdedPlan = OnDevice;

TEST_P(CrowdedPlan, GivesEachKernelItsOwnResults) {
  Network net(DType::Float16);
  add_pairs(net);
  add_crowd(net);
  EXPECT_EQ(compare_with_interpreter(net, runtime()), "");
}

INGOT_ON_DEVICES(CrowdedPlan, all_devices());

}  // namespace
}  // namespace ingot::tests
