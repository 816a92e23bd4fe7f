#include "support/thread_pool.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <optional>
#include <thread>

namespace ingot {
namespace {

bool does_its_jobs(ThreadPool& pool) {
  std::atomic<int64_t> sum = 0;
  Stage stage("add", 1);
  pool.run({[&] { sum += 100; }}, stage);
  pool.for_each(4, [&](int64_t i) { sum += i; });
  return sum == 106;
}

TEST(ThreadPools, WorkInAChildThatWasForkedWhileTheyWereBusy) {
  std::optional<ThreadPool> pool(std::in_place, 2);
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_TRUE(does_its_jobs(*pool));
  });
  for (int i = 0; i < 200; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);
      const bool works = does_its_jobs(*pool);
      pool.reset();
      _exit(works ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0) << "in child " << i;
  }
}

}  // namespace
}  // namespace ingot
