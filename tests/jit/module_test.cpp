#include "codegen/module.h"

#include <gtest/gtest.h>

#include "jit/compile/nvrtc.h"
#include "tests/support/cases.h"

namespace ingot::tests {
namespace {

using codegen::Batch;
using codegen::Programs;

Batch all_of(const Programs& programs) {
  return transformed(programs, [](const codegen::Program& x) { return &x; });
}

Ints sizes_of_batches(const Programs& programs, int threads) {
  return transformed(in_batches(all_of(programs), 8, threads),
                     [](const Batch& x) -> int64_t { return std::ssize(x); });
}

TEST(Batches, ShrinkSoThatThreadsEndTogether) {
  EXPECT_EQ(sizes_of_batches(Programs(20), 1), (Ints{8, 8, 4}));
  EXPECT_EQ(sizes_of_batches(Programs(20), 2), (Ints{6, 4, 3, 2, 1, 1, 1, 1, 1}));
  EXPECT_EQ(sizes_of_batches(Programs(20), 16), Ints(20, 1));
}

TEST(Batches, KeepOtherHeadersAndPluginsApart) {
  Programs programs(5);
  programs[1].preamble.headers = programs[3].preamble.headers = {"other.cuh"};
  programs[2].plugin = std::make_shared<codegen::Plugin>();
  EXPECT_EQ(in_batches(all_of(programs), 8, 1),
            (std::vector<Batch>{
                {programs.data(), &programs[4]}, {&programs[1], &programs[3]}, {&programs[2]}}));
}

TEST(Modules, HaveEachKernelUnderItsOwnName) {
  const auto target = codegen::Target::parse("sm_90");
  Network net(DType::Float16);
  net.output(linear(net, net.input({64, 256}), 64));
  net.output(relu(linear(net, net.input({8192, 1024}), 4096)));
  const jit::Plan plan = plans_of(net, target).front();
  const Batch batch =
      transformed(plan.steps, [](const jit::Step& x) { return &x.programs.back(); });
  ASSERT_EQ(batch.size(), 2);
  ASSERT_NE(batch[0]->preamble.wgmma_widths, batch[1]->preamble.wgmma_widths);

  const codegen::Module module(batch);
  const std::string ptx = jit::Nvrtc(target, {}).list(module.whole.source).ptx;
  EXPECT_EQ(module.entries, (std::vector<std::string>{"ingot_matmul_0", "ingot_matmul_1"}));
  for (const std::string& entry : module.entries)
    EXPECT_NE(ptx.find(".entry " + entry + "("), std::string::npos) << entry;
}

}  // namespace
}  // namespace ingot::tests
