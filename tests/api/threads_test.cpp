// scripts/test-sanitizers runs these under ThreadSanitizer.
#include <atomic>
#include <thread>

#include "tests/api/app.h"
#include "tests/support/files.h"

namespace ingot::tests {
namespace {

class Threads : public App {
 protected:
  static void on_eight(const std::function<void(int)>& work) {
    std::list<std::jthread> threads;
    for (int i = 0; i < 8; ++i) threads.emplace_back(work, i);
  }
};

TEST_P(Threads, StartColdOnOneCache) {
  const TemporaryFolder folder;
  const Options chosen = options({{"cache", folder.path("cache")}});
  const Engine engine = amplifier(3).build();
  const Runtime shared(chosen);
  on_eight([&](int thread) {
    Context context((thread % 2 == 0 ? shared : Runtime(chosen)).load(engine));
    EXPECT_EQ(amplify(context, thread + 1), 9);
  });
  const Runtime later(chosen);
  std::ignore = later.load(engine);
  EXPECT_EQ(fact(later.describe(), "kernels_compiled"), "0");
}

TEST_P(Threads, ShareAModelAsItIsSpecialized) {
  const Model model = load(amplifier(3));
  on_eight([&](int thread) {
    Context context(model);
    EXPECT_TRUE(eventually([&] {
      EXPECT_EQ(amplify(context, thread % 3 + 1), 9);
      return fact(context.describe(), "specialized") == "true";
    }));
  });
}

TEST_P(Threads, SeeAllOfARefitOrNone) {
  const Engine two = amplifier(2).build();
  const Engine three = amplifier(3).build();
  Model model = Runtime(options()).load(two);
  std::atomic<int> runs = 0;
  on_eight([&](int thread) {
    for (int turn = 0; thread == 0 ? runs < 7 * 50 : turn < 50; ++turn) {
      if (thread == 0) {
        model.refit(turn % 2 == 0 ? three : two);
        continue;
      }
      Context context(model);
      const float first = amplify(context, 16);
      const float second = amplify(context, 16);
      EXPECT_TRUE((first == 4 || first == 9) && (second == 4 || second == 9))
          << first << ' ' << second;
      ++runs;
    }
  });
}

INGOT_IN_APPS(Threads);

}  // namespace
}  // namespace ingot::tests
