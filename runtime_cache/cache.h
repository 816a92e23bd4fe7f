// The user's cache of kernels and tuning results, over those that were shipped with the app.
//
// A cache only ever saves time: whatever goes wrong with it is logged, and then it is done without.
#pragma once

#include <functional>
#include <optional>

#include "runtime_cache/entry.h"

namespace ingot::runtime_cache {

struct CacheOptions {
  static constexpr int64_t kUsualLimit = int64_t{1} << 30;

  /// The user's own. Empty for none, and ":memory:" for one that ends with this.
  std::string path{};
  std::vector<std::string> shipped{};  ///< These are only read.
  int64_t limit = kUsualLimit;         ///< In bytes.

  /// INGOT_CACHE, or a file in the user's cache folder.
  static std::string usual_path();
};

/// Safe on any thread, and beside other processes.
class Cache {
 public:
  explicit Cache(CacheOptions options);
  ~Cache();
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;

  /// Gives why an entry is of no use here, or nothing.
  using Objection = std::function<std::string(const Entry&)>;

  /// The first to which there is no objection.
  std::optional<Entry> find(const Key& key, std::string* why_not = nullptr,
                            const Objection& objection = {});
  /// One kernel by each maker of those for a target: from the shipped caches, if there are any.
  std::vector<Entry> samples(const std::string& target);
  void put(const Key& key, const Entry& entry, const Members& members = {});
  /// Writes down which entries were found since last time, unless that would mean waiting.
  void flush();

  /// The user's cache, as the bytes of a file. These two fail as any call does.
  std::string export_image();
  void import_image(Bytes image);

  [[nodiscard]] const CacheOptions& options() const { return options_; }
  /// What is wrong with the user's cache, if anything is.
  std::string problem();

 private:
  class Layer;
  Layer& own();

  CacheOptions options_;
  std::vector<std::unique_ptr<Layer>> layers_;  ///< The user's is first, if there is one.
};

}  // namespace ingot::runtime_cache
