// A device, with the kernels that have been loaded on it and the cache behind them.
#pragma once

#include <atomic>
#include <unordered_map>

#include "runtime/device.h"

namespace ingot::runtime {

/// Safe on any thread.
class Runtime {
 public:
  /// An empty path means no cache. With zero threads, it compiles on one for each processor.
  Runtime(std::unique_ptr<Device> device, std::string cache_path, int compile_threads = 0);

  /// Compiles those that neither this nor the cache has yet, side by side.
  void load(const std::vector<const codegen::Program*>& programs);
  /// It lives as long as this does.
  const Function& function(const codegen::Program& program);

  /// What tuning found, here or on an earlier start. See work_key, in runtime/inference.h.
  std::optional<std::string> find_tactic(const Digest& key);
  void put_tactic(const Digest& key, const std::string& tactic);
  /// The kind of device, and the target that it is used as.
  [[nodiscard]] std::string identity() const;

  [[nodiscard]] Device& device() const { return *device_; }
  [[nodiscard]] int compile_threads() const { return compile_threads_; }
  runtime_cache::Cache& cache() { return cache_; }

  /// Distinct kernels, so far.
  [[nodiscard]] int64_t kernels_compiled() const { return compiled_; }
  [[nodiscard]] int64_t kernels_cached() const { return cached_; }

 private:
  [[nodiscard]] Digest key_of(const codegen::Program& program) const;
  const Function* find(const Digest& key);
  std::unique_ptr<Function> obtain(const codegen::Program& program, const Digest& key);

  std::unique_ptr<Device> device_;
  runtime_cache::Cache cache_;
  int compile_threads_;
  std::mutex mutex_;
  std::unordered_map<Digest, std::unique_ptr<Function>> functions_;
  std::unordered_map<Digest, std::string> tactics_;
  std::atomic<int64_t> compiled_ = 0;
  std::atomic<int64_t> cached_ = 0;
};

}  // namespace ingot::runtime
