// Looking after cache files.
#pragma once

#include <optional>

#include "ingot/core.hpp"

namespace ingot::inline v1 {

class CacheFile {
 public:
  /// The user's usual one.
  CacheFile() = default;
  explicit CacheFile(std::string path) : path_(std::move(path)) {}

  [[nodiscard]] std::string describe(const Options& options = {}) const {
    return abi::report(ingot_cache_describe, path(), abi::list(options).data());
  }
  void prune(const Options& options = {}) const {
    abi::check(ingot_cache_prune(path(), abi::list(options).data()));
  }
  void merge(const std::string& other) const {
    abi::check(ingot_cache_merge(path(), other.c_str()));
  }
  void clear() const { abi::check(ingot_cache_clear(path())); }
  std::string warm(const Engine& engine, const Options& options) {
    return abi::report(ingot_cache_warm, path(), engine.get(), abi::list(options).data());
  }

 private:
  [[nodiscard]] const char* path() const { return path_ ? path_->c_str() : nullptr; }

  std::optional<std::string> path_;
};

}  // namespace ingot::inline v1
