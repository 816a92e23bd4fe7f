// The emulator is worth something only if it sees faults. Each is planted in a kernel that is
// right.
#include <gtest/gtest.h>

#include "runtime/kernels/loader.h"
#include "runtime/kernels/runtime.h"
#include "support/error.h"
#include "tests/emulator/device.h"

namespace ingot::tests {
namespace {

constexpr int kThreads = 64;

/// Whether the kernel, with `right` replaced by `wrong`, still reverses its input.
bool reverses(const std::string& right, const std::string& wrong) {
  std::string source = R"(
    #include "memory.cuh"
    using namespace ingot;
    INGOT_KERNEL(64, 1) reverse(const int* x, int* y) {
      wait_for_inputs();
      copy_async(thread_index() * 16, {x + thread_index() * 4, true});
      commit_copies();
      wait_for_copies<0>();
      sync_block();
      store(y + thread_index(), read_shared<int>((63 - thread_index()) * 16));
    })";
  source.replace(source.find(right), right.size(), wrong);
  const runtime::Runtime runtime(emulator::open(codegen::Target::parse("sm_86")));
  const auto queue = runtime.device().make_queue({});
  const runtime::Allocation x = runtime.device().allocate(kThreads * 16);
  const runtime::Allocation y = runtime.device().allocate(kThreads * 4);
  std::vector<int> values(kThreads * 4);
  for (int i = 0; i < kThreads; ++i) values[i * 4] = kThreads - 1 - i;
  queue->upload(x.address, std::as_bytes(std::span(values)));
  const codegen::Program program{.source = source,
                                 .entry = "reverse",
                                 .tactic = {},
                                 .threads = kThreads,
                                 .shared_bytes = kThreads * 16};
  const auto kernels = runtime.loader().load({program});
  queue->launch({&(*kernels)[program], 1, {x.address, y.address}});
  values.resize(kThreads);
  queue->download(std::as_writable_bytes(std::span(values)), y.address);
  return std::ranges::equal(values, count_up(0, kThreads));
}

TEST(Emulator, RunsAKernelThatIsRight) { EXPECT_TRUE(reverses("", "")); }
TEST(Emulator, ShowsAMissingBarrier) { EXPECT_FALSE(reverses("sync_block();", "")); }
TEST(Emulator, ShowsAMissingWait) { EXPECT_FALSE(reverses("copies<0>", "copies<1>")); }

TEST(Emulator, StopsAtOtherFaults) {
  EXPECT_THROW(reverses("sync_block();", "if (thread_index() > 0) sync_block();"), Bug);
  EXPECT_THROW(reverses("y + ", "y + 1 + "), Bug);
  EXPECT_THROW(reverses("x + thread_index() * 4", "x + 1"), Bug);
  EXPECT_THROW(reverses("63 -", "64 -"), Bug);
  EXPECT_THROW(reverses("wait_for_inputs();", ""), Bug);
}

}  // namespace
}  // namespace ingot::tests
