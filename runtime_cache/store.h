// One cache file. docs/formats.md has the schema. Every failure is an Error: for a cache that
// forgives them, see cache.h.
#pragma once

#include <optional>

#include "runtime_cache/database.h"
#include "runtime_cache/entry.h"

namespace ingot::runtime_cache {

/// For one thread at a time, beside any other threads' and processes' stores of the same file.
class Store {
 public:
  static constexpr int kPatienceMs = 2000;

  /// With write access it makes a missing file. A file that is not a cache is left as it is.
  Store(const std::string& path, Database::Access access, int patience_ms = kPatienceMs);
  explicit Store(Bytes image);

  /// Empties a damaged cache, or a file of zeros, and fails for any other file.
  static void start_over(const std::string& path);

  struct Lookup {
    std::optional<Entry> entry;
    std::string why_not;
    std::optional<Key> module{};  ///< That it was found in.
  };
  Lookup find(const Key& key);
  /// Evicts what was used longest ago, to stay within `limit` bytes.
  void put(const Key& key, const Entry& entry, int64_t limit = INT64_MAX,
           const Members& members = {});
  void mark_used(const std::vector<Key>& keys);

  struct Listed {
    Key key;
    Entry entry;
    int64_t last_used;  ///< In microseconds since 1970.
    bool is_sound;
  };
  /// The latest used first.
  void for_each(const std::function<void(const Listed&)>& visit);

  /// One kernel by each maker of those for a target.
  std::vector<Entry> samples(const std::string& target);

  int64_t count(std::string_view kind);
  /// Of the file.
  int64_t bytes();

  /// Removes damaged entries, those last used before `oldest`, and then as `put` does.
  void prune(int64_t limit, int64_t oldest = 0);
  /// Takes the sound entries that this lacks.
  void merge(Store& other, int64_t limit = INT64_MAX);
  std::string image() { return database_.image(); }

  void set_patience(int milliseconds) { database_.set_patience(milliseconds); }

  /// As `last_used` counts.
  static int64_t now();

 private:
  /// Gives false for a database with nothing in it.
  bool has_schema();
  void make_schema();
  Lookup find_row(const Key& key);
  void insert(const Key& key, const Entry& entry, int64_t last_used);
  void evict(int64_t limit);

  Database database_;
};

}  // namespace ingot::runtime_cache
