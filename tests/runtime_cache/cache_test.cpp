#include "runtime_cache/cache.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <random>

#include <chrono>
#include "runtime_cache/store.h"
#include "support/log.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace ingot::runtime_cache {
namespace {

using tests::read_file;

constexpr int64_t kEntryBytes = 20'000;

Key key(uint64_t number) { return {{number, 2}, {3, 4}}; }

Entry entry(uint64_t number) {
  return {"kernel", fmt::format("number {}", number), "sm_86", "a test",
          std::string(kEntryBytes, static_cast<char>(number))};
}

/// A wrong entry is never given, whatever has happened.
bool has(Cache& cache, uint64_t number) {
  const std::optional<Entry> found = cache.find(key(number));
  EXPECT_TRUE(!found || found->data == entry(number).data);
  return found.has_value();
}

void fill(Cache&& cache, uint64_t count) {
  for (uint64_t i = 0; i < count; ++i) cache.put(key(i), entry(i));
}

std::string why_not(Cache& cache, const Key& wanted) {
  std::string reason;
  cache.find(wanted, &reason);
  return reason;
}

pid_t in_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) _exit(work() ? 0 : 1);
  return child;
}

int status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

class Caches : public testing::Test {
 protected:
  void SetUp() override {
    redirect_log([](LogLevel, const std::string&) {}, LogLevel::Warning);
  }
  void TearDown() override { redirect_log(nullptr, LogLevel::Warning); }

  tests::TemporaryFolder folder;
  std::string path = folder.path("cache");
};

void put_module(Cache& cache) {
  Entry module = entry(0);
  module.kind = "module";
  cache.put(key(0), module,
            {{key(101).subject, "one", "first"}, {key(102).subject, "two", "second"}});
}

TEST_F(Caches, KeepAModuleOnceForAllItsKernels) {
  Cache cache({path});
  put_module(cache);
  EXPECT_LT(Store(path, Database::Access::Read).bytes(), 2 * kEntryBytes);

  Cache other({":memory:"});
  other.import_image(bytes_of(cache.export_image()));
  const Entry found = other.find(key(102)).value_or(Entry());
  EXPECT_EQ(found.name, "two");
  EXPECT_EQ(found.symbol, "second");
  EXPECT_EQ(found.data, entry(0).data);
  EXPECT_EQ(other.samples("sm_86").at(0).data, entry(0).data);
}

TEST_F(Caches, KeepAModuleWhileAnyOfItsKernelsIsUsed) {
  Cache cache({path, {}, 10 * kEntryBytes});
  put_module(cache);
  for (uint64_t i = 1; i < 30; ++i) {
    cache.put(key(i), entry(i));
    ASSERT_TRUE(cache.find(key(101))) << i;
  }
}

TEST_F(Caches, MissTheKernelsOfAModuleThatIsGone) {
  Cache cache({path});
  put_module(cache);
  Database(path).execute("DELETE FROM entries WHERE kind = 'module'");
  EXPECT_EQ(why_not(cache, key(101)), "its module is damaged, or was evicted");
  EXPECT_TRUE(cache.samples("sm_86").empty());
}

TEST_F(Caches, EvictWhatWasUsedLongestAgo) {
  constexpr int64_t kLimit = 10 * kEntryBytes;
  Cache cache({path, {}, kLimit});
  for (uint64_t i = 0; i < 30; ++i) {
    cache.put(key(i), entry(i));
    EXPECT_TRUE(has(cache, 0));
  }
  EXPECT_FALSE(has(cache, 1));
  EXPECT_TRUE(has(cache, 28));
  EXPECT_LE(std::filesystem::file_size(path), kLimit);
}

TEST_F(Caches, SayWhyALookupMissed) {
  fill(Cache({path}), 2);
  Database(path).execute("UPDATE entries SET data = 'other' WHERE name = 'number 1'");
  Cache cache({path});
  EXPECT_EQ(why_not(cache, key(1)), "its entry is damaged");
  EXPECT_EQ(why_not(cache, key(2)), "it has never been kept, or was evicted");
  EXPECT_EQ(why_not(cache, {key(0).subject, {}}),
            "its entry is for another target or another version of Ingot (sm_86, by a test)");
}

TEST_F(Caches, ReadAShippedOneAndLeaveItAlone) {
  const std::string shipped = folder.path("shipped");
  fill(Cache({shipped}), 1);
  const std::string before = read_file(shipped);
  Cache cache({path, {folder.path("missing"), shipped}});
  cache.put(key(1), entry(1));
  EXPECT_TRUE(has(cache, 0) && has(cache, 1));
  cache.flush();
  EXPECT_EQ(read_file(shipped), before);
  EXPECT_FALSE(std::filesystem::exists(folder.path("missing")));
}

TEST_F(Caches, TravelThroughMemory) {
  fill(Cache({path}), 3);
  const std::string image = Cache({path}).export_image();
  Cache other({":memory:"});
  EXPECT_TRUE(tests::fails_saying<Error>("cannot import",
                                         [&] { other.import_image(bytes_of(image).first(5000)); }));
  other.import_image(bytes_of(image));
  Cache saved({folder.write("saved", image)});
  EXPECT_TRUE(has(other, 2) && has(saved, 2));
}

TEST_F(Caches, HealFromAnyDamage) {
  fill(Cache({path}), 4);
  const std::string sound = read_file(path);
  std::mt19937 generator(1);  // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 150; ++trial) {
    constexpr size_t kTagEnd = 72;  // Without its tag, a file is not known to be a cache.
    std::string damaged = sound;
    const size_t at = kTagEnd + generator() % (trial % 2 == 0 ? 20'000 : sound.size() - kTagEnd);
    if (trial % 5 == 0) damaged.resize(at);
    for (size_t i = at; i < std::min(damaged.size(), at + trial * 4); ++i)
      damaged[i] = static_cast<char>(generator());
    folder.write("cache", damaged);
    for (int start = 0; start < 3; ++start) {
      Cache cache({path});
      for (uint64_t i = 0; i < 4; ++i) {
        if (has(cache, i)) continue;
        EXPECT_LT(start, 2) << "damage at " << at << ": " << why_not(cache, key(i));
        cache.put(key(i), entry(i));
      }
    }
  }
}

TEST_F(Caches, HealFromAFileOfZeros) {
  for (const size_t size : {1, 50, 4096, 1 << 16, 200'000}) {
    for (const char* suffix : {"", "-journal", "-wal", "-shm"})
      folder.write(fmt::format("cache{}", suffix), std::string(size, '\0'));
    fill(Cache({path}), 2);
    Cache cache({path});
    EXPECT_TRUE(has(cache, 1)) << size << ": " << cache.problem();
    EXPECT_FALSE(std::filesystem::exists(path + "-wal")) << size;
  }
}

TEST_F(Caches, MayHaveLongPaths) {
  std::string deep = folder.path("deep");
  while (deep.size() < 3000) deep += "/" + std::string(200, 'x');
  fill(Cache({deep + "/cache"}), 2);
  std::filesystem::create_symlink(deep + "/cache", path);
  for (const std::string& name : {deep + "/cache", path}) {
    Cache own({name});
    Cache shipped({"", {name}});
    EXPECT_TRUE(has(own, 1) && has(shipped, 1)) << own.problem();
  }
  Store::start_over(deep + "/cache");
  EXPECT_EQ(Store(path, Database::Access::Read).count("kernel"), 0);
}

TEST_F(Caches, PassOverAnEntryThatIsObjectedTo) {
  const std::string shipped = folder.path("shipped");
  Cache cache({path, {shipped}});
  cache.put(key(0), entry(1));
  const auto objection = [](const Entry& x) { return x.name == "number 1" ? "too new" : ""; };
  Cache({shipped}).put(key(0), entry(2));
  EXPECT_EQ(cache.find(key(0), nullptr, objection).value_or(Entry()).name, "number 2");
}

TEST_F(Caches, WaitOnlyOnceForALock) {
  fill(Cache({path}), 1);
  Database holder(path);
  holder.execute("BEGIN EXCLUSIVE");
  Cache cache({path});
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < 20; ++i) EXPECT_FALSE(has(cache, 0));
  EXPECT_LT(std::chrono::steady_clock::now() - start,
            std::chrono::milliseconds(5 * Store::kPatienceMs));
  holder.execute("COMMIT");
  EXPECT_TRUE(has(cache, 0));
}

TEST_F(Caches, KeepWhatTheyHaveOnAFullDisk) {
  fill(Cache({path}), 2);
  const auto overfill = [&] {
    const rlimit full{4 * kEntryBytes, 4 * kEntryBytes};
    std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &full);
    Cache cache({path});
    for (uint64_t i = 2; i < 10; ++i) cache.put(key(i), entry(i));
    return has(cache, 1) && !has(cache, 9) && !cache.problem().empty();
  };
  EXPECT_EQ(status_of(in_child(overfill)), 0);
  Cache cache({path});
  cache.put(key(9), entry(9));
  EXPECT_TRUE(has(cache, 1) && has(cache, 9));
}

TEST_F(Caches, AreReadEvenIfTheyCannotBeWritten) {
  using std::filesystem::perms;
  fill(Cache({path}), 1);
  std::filesystem::permissions(folder.path(""), perms::others_read | perms::others_exec,
                               std::filesystem::perm_options::add);
  std::filesystem::permissions(path, perms::owner_read | perms::others_read);
  const auto use = [&] {
    constexpr uid_t kNobody = 65534;
    if (getuid() == 0 && (setgid(kNobody) != 0 || setuid(kNobody) != 0)) return false;
    Cache cache({path});
    cache.put(key(1), entry(1));
    return has(cache, 0) && !has(cache, 1);
  };
  EXPECT_EQ(status_of(in_child(use)), 0);
}

TEST_F(Caches, OutliveWritersThatAreKilled) {
  constexpr uint64_t kKeys = 40;
  std::mt19937 generator(1);  // NOLINT(bugprone-random-generator-seed)
  for (int pair = 0; pair < 100; ++pair) {
    const auto write = [&] {
      Cache cache({path, {}, kKeys / 2 * kEntryBytes});
      for (uint64_t i = pair; i < UINT64_MAX; ++i) cache.put(key(i % kKeys), entry(i % kKeys));
      return true;
    };
    for (const pid_t child : {in_child(write), in_child(write)}) {
      usleep(generator() % 8000);
      kill(child, SIGKILL);
      status_of(child);
    }
  }
  Cache cache({path});
  EXPECT_GT(std::ranges::count_if(count_up(0, kKeys), [&](int64_t i) { return has(cache, i); }), 0);
  EXPECT_EQ(cache.problem(), "");
  EXPECT_EQ(Database(path).query("PRAGMA integrity_check"), Database::Row{"ok"});
}

TEST_F(Caches, LeaveOtherFilesAsTheyAre) {
  Database(folder.path("other")).execute("CREATE TABLE letters (text)");
  fill(Cache({folder.path("newer")}), 1);
  Database(folder.path("newer")).execute("PRAGMA user_version = 1000");
  folder.write("byte", "x");
  folder.write("disk image", std::string(200'000, '\0') + "x");
  for (const char* name : {"other", "newer", "byte", "disk image"}) {
    const std::string before = read_file(folder.path(name));
    Cache cache({folder.path(name)});
    cache.put(key(1), entry(1));
    EXPECT_NE(cache.problem(), "");
    EXPECT_EQ(read_file(folder.path(name)), before);
  }
}

TEST_F(Caches, OpenFormatVersion1) {
  Cache cache({folder.write("cache", read_file("tests/formats/cache_v1.sqlite"))});
  const Entry kernel = cache.find(key(1)).value_or(Entry());
  EXPECT_EQ(kernel.target, "sm_86");
  EXPECT_EQ(kernel.data, std::string("machine\0code", 12));
  EXPECT_EQ(cache.find(key(2)).value_or(Entry()).data, "vectors of 8");
  EXPECT_FALSE(cache.find(key(3)));
}

TEST_F(Caches, OpenFormatVersion1WithAModule) {
  Cache cache({folder.write("cache", read_file("tests/formats/cache_v1_module.sqlite"))});
  const Entry kernel = cache.find(key(2)).value_or(Entry());
  EXPECT_EQ(kernel.data, "machine code");
  EXPECT_EQ(kernel.symbol, "ingot_map_1");
}

}  // namespace
}  // namespace ingot::runtime_cache
