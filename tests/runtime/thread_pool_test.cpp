#include "support/thread_pool.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <barrier>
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

bool works_in_a_child(std::optional<ThreadPool>& pool) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    const bool works = does_its_jobs(*pool);
    pool.reset();
    _exit(works ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST(ThreadPools, WorkInAChildThatLacksTheirThreads) {
  std::optional<ThreadPool> pool(std::in_place, 1);
  const auto meeting = std::make_shared<std::barrier<>>(2);
  pool->post([meeting] {
    meeting->arrive_and_wait();
    meeting->arrive_and_wait();
  });
  meeting->arrive_and_wait();
  EXPECT_TRUE(works_in_a_child(pool));
  meeting->arrive_and_wait();
}

// A child may inherit the lock of GCC 12's AddressSanitizer from a thread that allocates.
#ifndef __SANITIZE_ADDRESS__
TEST(ThreadPools, WorkInAChildThatInheritsTheirLocks) {
  std::optional<ThreadPool> pool(std::in_place, 2);
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_TRUE(does_its_jobs(*pool));
  });
  for (int i = 0; i < 200; ++i) ASSERT_TRUE(works_in_a_child(pool)) << i;
}
#endif

}  // namespace
}  // namespace ingot
