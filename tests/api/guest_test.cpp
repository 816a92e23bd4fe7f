#include <chrono>
#include <set>

#include <thread>
#include "tests/api/app.h"
#include "tests/support/errors.h"

namespace ingot::tests {
namespace {

using Clock = std::chrono::steady_clock;

class Guest : public App {
 protected:
  /// Goes through every long call.
  static void start_and_tune() {
    Context context(
        Runtime(options()).load(Engine::from_memory(amplifier(3).build().to_memory().bytes())));
    context.configure({{"specialize", "eager"}});
    EXPECT_EQ(amplify(context, 4), 9);
    context.tune({{"candidates", "2"}});
  }
};

TEST_P(Guest, CanBeCancelledInEveryStage) {
  std::set<std::string> stages;
  {
    const ProgressListener listener([&](const char* stage, int64_t done, int64_t total) {
      EXPECT_TRUE(total == 0 || done <= total);
      return stages.insert(stage), true;
    });
    start_and_tune();
  }
  for (const char* stage :
       {"build", "open", "plan", "compile", "load weights", "specialize", "tune"}) {
    EXPECT_TRUE(stages.contains(stage)) << stage;
    const ProgressListener listener(
        [&](const char* now, int64_t, int64_t) { return std::string(now) != stage; });
    EXPECT_TRUE(fails_saying<Exception>("cancelled", start_and_tune)) << stage;
  }
}

TEST_P(Guest, DoesNotWaitForACompilerWhenCancelled) {
  Builder builder;
  Value x = builder.input("x", INGOT_FLOAT32, {INGOT_DYNAMIC, 8});
  for (int64_t width = 8; width < 14; ++width)
    x = builder.matmul(x, builder.constant(std::to_string(width),
                                           {Floats(width * (width + 1), 1), {width, width + 1}}));
  builder.output("y", x);
  const Engine engine = builder.build();
  const Runtime runtime(options({{"compile_threads", "1"}}));
  {
    int polls = 0;
    Clock::time_point cancelled;
    const ProgressListener listener([&](const char* stage, int64_t, int64_t) {
      cancelled = Clock::now();
      return std::string(stage) != "compile" || ++polls < 2;
    });
    EXPECT_TRUE(fails_saying<Exception>("cancelled", [&] { return runtime.load(engine); }));
    EXPECT_LT(Clock::now() - cancelled, std::chrono::milliseconds(100));
  }
  Context context(runtime.load(engine));
  context.set_input("x", {Floats(8), {1, 8}});
  context.run();
  EXPECT_EQ(context.output("y").to_vector<float>(), Floats(14));
}

TEST_P(Guest, LogsToTheApp) {
  std::string heard;
  const LogListener listener([&](ingot_log_level, const char* message) { heard += message; },
                             INGOT_LOG_INFO);
  load(amplifier(3));
  EXPECT_NE(heard.find("there is no cache"), std::string::npos) << heard;
}

TEST_P(Guest, TellsAProfilerOfEachKernel) {
  Context context(load(amplifier(3)));
  std::vector<std::string> kernels;
  std::set<std::string> nodes;
  context.set_profiler(
      [&](const char* kernel, std::span<const char* const> origins, double milliseconds) {
        EXPECT_GT(milliseconds, 0);
        kernels.emplace_back(kernel);
        nodes.insert(origins.begin(), origins.end());
      });
  EXPECT_EQ(amplify(context, 4), 9);
  context.set_profiler({});
  amplify(context, 4);
  EXPECT_EQ(std::to_string(kernels.size()), fact(context.describe(), "kernels"));
  EXPECT_TRUE(nodes.contains("rectify"));
}

INGOT_IN_APPS(Guest);

TEST(Boundary, StopsWhateverACallbackThrows) {
  const Builder builder = amplifier(3);
  ingot_set_progress_callback(
      [](void*, const char*, int64_t, int64_t) -> int32_t { throw Floats(); }, nullptr);
  EXPECT_TRUE(fails_saying<Exception>("a callback threw", [&] { return builder.build(); }));
  ingot_set_progress_callback(nullptr, nullptr);
}

TEST(ExitDeathTest, IsSafeInMidCompile) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto leave = [](int milliseconds) {
    Model model = Runtime({{"cache", ""}}).load(amplifier(3).build());
    for (int64_t rows = 1; rows < 30; ++rows) model.prepare({{"x", {rows, kWidth}}});
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
    std::exit(7);
  };
  for (const int milliseconds : {0, 5, 40})
    EXPECT_EXIT(leave(milliseconds), testing::ExitedWithCode(7), "");
}

}  // namespace
}  // namespace ingot::tests
