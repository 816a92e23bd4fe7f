#include "runtime_cache/cache.h"

#include "runtime_cache/database.h"
#include "tests/support/cases.h"
#include "tests/support/devices.h"
#include "tests/support/files.h"

namespace ingot::tests {
namespace {

using runtime_cache::Cache;
using runtime_cache::Database;

constexpr Digest kKey{1, 2};

class Starts : public OnDevice {
 protected:
  /// Gives how many kernels were compiled, and how many found.
  static std::pair<int64_t, int64_t> start(const std::string& cache) {
    const auto fresh = std::make_shared<runtime::Runtime>(
        runtime::open_device({GetParam() == "cpu" ? "cpu" : "cuda"}), cache);
    Network net(DType::Float16);
    net.output(normalize(Norm::Softmax, linear(net, net.input({8, 16}), 24), {1}));
    EXPECT_EQ(compare_with_interpreter(net, fresh), "");
    return {fresh->kernels_compiled(), fresh->kernels_cached()};
  }

  TemporaryFolder folder;
};

TEST_P(Starts, AfterTheFirstCompileNothing) {
  const std::string cache = folder.path("new folder/缓存.sqlite");
  EXPECT_EQ(start(cache), std::pair(3L, 0L));
  EXPECT_EQ(start(cache), std::pair(0L, 3L));
}

TEST_P(Starts, MendADamagedKernel) {
  const std::string cache = folder.path("cache");
  start(cache);
  Database(cache).execute("UPDATE kernels SET binary = zeroblob(100) WHERE rowid = 1");
  EXPECT_EQ(start(cache), std::pair(1L, 2L));
  EXPECT_EQ(start(cache), std::pair(0L, 3L));
}

TEST_P(Starts, DoWithoutACacheThatCannotBeUsed) {
  const std::string notes = folder.write("notes.txt", std::string(5000, 'x'));
  EXPECT_EQ(start(notes), std::pair(3L, 0L));
  EXPECT_EQ(start(notes + "/below"), std::pair(3L, 0L));
  EXPECT_EQ(read_file(notes), std::string(5000, 'x'));
}

INGOT_ON_DEVICES(Starts, (std::vector<std::string>{"cpu", "gpu"}));

TEST(Cache, LeavesOtherDatabasesAsTheyAre) {
  const TemporaryFolder folder;
  Database(folder.path("other")).execute("CREATE TABLE letters (text)");
  Cache(folder.path("newer")).put_tactic(kKey, "kept");
  Database(folder.path("newer")).execute("PRAGMA user_version = 1000");
  for (const char* name : {"other", "newer"}) {
    const std::string before = read_file(folder.path(name));
    Cache cache(folder.path(name));
    cache.put_kernel(kKey, {"cpu", "any", "code"});
    EXPECT_NE(cache.problem(), "");
    EXPECT_EQ(read_file(folder.path(name)), before);
  }
}

TEST(Cache, OpensFormatVersion1) {
  const TemporaryFolder folder;
  Cache cache(folder.write("cache", read_file("tests/formats/cache_v1.sqlite")));
  const runtime_cache::Entry entry = cache.find_kernel(kKey).value_or(runtime_cache::Entry());
  EXPECT_EQ(entry.target, "sm_86");
  EXPECT_EQ(entry.binary, std::string("machine\0code", 12));
  EXPECT_EQ(cache.find_tactic(kKey), "vectors of 8");
  EXPECT_FALSE(cache.find_kernel({2, 1}));
}

}  // namespace
}  // namespace ingot::tests
