// A runtime's share of a GPU.
#include <set>

#include "tests/api/app.h"
#include "tests/api/driver.h"

namespace ingot::tests {
namespace {

class Share : public App {
 protected:
  /// Each element of its output is the number of the SM that wrote it.
  static Model tracer(const Runtime& runtime) {
    Builder builder;
    builder.add_plugin(R"(
      #pragma ingot operator test.Where
      #pragma ingot input int32 x[n]
      #pragma ingot output y[n]
      int sm;
      asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
      y[i] = sm;)");
    const Value x = builder.input("x", INGOT_INT32, {INGOT_DYNAMIC});
    builder.output("y", builder.add({.op = "Where", .inputs = {x}, .domain = "test", .opset = 1}));
    return runtime.load(builder.build(), {{"allow_code", "true"}});
  }

  /// Through generic and specialized kernels, and graphs that are new and that are updated.
  static std::set<int32_t> trace(Context context) {
    std::set<int32_t> seen;
    for (const char* strategy : {"none", "eager"}) {
      context.configure({{"specialize", strategy}});
      for (int64_t round = 0; round < 60; ++round) {
        const int64_t count = (1 << 20) + (strategy[0] == 'n' ? round / 3 : 0);
        context.set_input("x", {std::vector<int32_t>(count), {count}});
        context.run();
        const std::vector<int32_t> places = context.output("y").to_vector<int32_t>();
        seen.insert(places.begin(), places.end());
      }
    }
    return seen;
  }
};

TEST_P(Share, KeepsKernelsOnItsOwnSms) {
  const size_t all = trace(Context(tracer(Runtime(options())))).size();
  const std::string most = std::to_string(std::min<size_t>(32, all / 2));
  const Runtime runtime(options({{"sms", most}}));
  const Runtime neighbour(options({{"sms", most}}));
  ASSERT_EQ(fact(runtime.describe(), "confined"), "true") << runtime.describe();
  const std::set<int32_t> own = trace(Context(tracer(runtime)));
  EXPECT_EQ(std::to_string(own.size()), fact(runtime.describe(), "sms"));
  EXPECT_LE(own.size(), std::stoul(most));
  for (const int32_t sm : trace(Context(tracer(neighbour)))) EXPECT_FALSE(own.contains(sm));

  CUcontext primary = nullptr;
  CUstream stream = nullptr;
  DRIVER(cuDevicePrimaryCtxRetain)(&primary, 0);
  DRIVER(cuCtxPushCurrent)(primary);
  ASSERT_EQ(DRIVER(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING), CUDA_SUCCESS);
  EXPECT_EQ(trace(Context(tracer(runtime), stream)), own);
  DRIVER(cuStreamDestroy)(stream);
  DRIVER(cuCtxPopCurrent)(&primary);
  DRIVER(cuDevicePrimaryCtxRelease)(0);
}

INSTANTIATE_TEST_SUITE_P(On, Share, testing::Values("gpu"), [](const auto& x) { return x.param; });

}  // namespace
}  // namespace ingot::tests
