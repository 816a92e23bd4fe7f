// Compiled kernels and tuning results, in one SQLite file. docs/formats.md has the schema.
//
// A cache only ever saves time: whatever goes wrong with it is logged, and then it is done without.
#pragma once

#include <mutex>
#include <optional>

#include "support/hash.h"

namespace ingot::runtime_cache {

constexpr int kCacheFormatVersion = 1;

struct Entry {
  std::string target;
  std::string compiler;  ///< Its name and version.
  std::string binary;
};

struct Totals {
  int64_t entries = 0;
  int64_t bytes = 0;
};

class Database;

/// Safe on any thread, and beside other processes.
class Cache {
 public:
  /// With an empty path it keeps nothing. A file that is not a cache is left as it is.
  explicit Cache(std::string path);
  ~Cache();
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;

  /// INGOT_CACHE, or a file in the user's cache folder.
  static std::string default_path();

  std::optional<Entry> find_kernel(const Digest& key);
  void put_kernel(const Digest& key, const Entry& entry);

  std::optional<std::string> find_tactic(const Digest& key);
  void put_tactic(const Digest& key, const std::string& tactic);

  Totals totals();
  [[nodiscard]] const std::string& path() const { return path_; }
  /// What last went wrong, if anything has.
  std::string problem();

 private:
  template <class Action>
  void attempt(const Action& action);

  std::string path_;
  std::mutex mutex_;
  std::unique_ptr<Database> database_;
  std::string problem_;
};

}  // namespace ingot::runtime_cache
