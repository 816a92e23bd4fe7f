#include "tests/support/cases.h"

#include "support/text.h"
#include "tests/support/devices.h"

namespace ingot::tests {
namespace {

class Networks : public testing::TestWithParam<std::tuple<std::string, Case>> {};

TEST_P(Networks, MatchTheInterpreter) {
  const auto& [device, example] = GetParam();
  for (const DType type : example.types) {
    for (const bool allow_tf32 : {true, false}) {
      if (!allow_tf32 && type != DType::Float32) continue;
      std::string reason;
      const auto runtime = find_runtime(device, {.allow_tf32 = allow_tf32}, reason);
      if (!runtime) GTEST_SKIP() << reason;
      Network net(type);
      example.build(net);
      EXPECT_EQ(compare_with_interpreter(net, runtime), "")
          << fmt::format("{}, tf32 {}", type, allow_tf32);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, Networks,
                         testing::Combine(testing::ValuesIn(all_devices()),
                                          testing::ValuesIn(all_cases())),
                         [](const auto& x) {
                           return std::get<1>(x.param).name + "_" + std::get<0>(x.param);
                         });

class Sliced : public testing::TestWithParam<std::tuple<std::string, Case>> {};

/// No kernel is that short, so each gets as many slices as it can have.
TEST_P(Sliced, KernelsMatchTheInterpreter) {
  const auto& [device, example] = GetParam();
  std::string reason;
  const auto runtime = find_runtime(
      device, {.allow_tf32 = false, .processors = 2, .longest_kernel_ms = 1e-6}, reason);
  if (!runtime) GTEST_SKIP() << reason;
  Network net(example.types[0]);
  example.build(net);
  EXPECT_EQ(compare_with_interpreter(net, runtime), "");
}

INSTANTIATE_TEST_SUITE_P(On, Sliced,
                         testing::Combine(testing::Values("emulated_sm_120", "gpu", "gpu_sm_86"),
                                          testing::ValuesIn(all_cases())),
                         [](const auto& x) {
                           return std::get<1>(x.param).name + "_" + std::get<0>(x.param);
                         });

}  // namespace
}  // namespace ingot::tests
