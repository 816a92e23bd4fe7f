// Where kernels come from: those that are loaded already, the cache, or the compiler.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <set>
#include <shared_mutex>
#include <unordered_map>

#include "codegen/cpu/generate.h"
#include "codegen/module.h"
#include "runtime/device/device.h"
#include "runtime_cache/cache.h"
#include "support/recent.h"
#include "support/thread_pool.h"

namespace ingot::runtime {

// The functions for a list of programs, which may still be on their way.

inline Digest key_of(const codegen::Program& program) {
  return digest_of(bytes_of(program.source));
}

class Kernels {
 public:
  /// Nothing more will happen to them. All but this and `are_ready` must wait for it.
  [[nodiscard]] bool are_settled() const { return missing_ == 0; }
  [[nodiscard]] bool are_ready() const { return are_settled() && !has_failed_; }
  /// It tells sets of kernels apart.
  [[nodiscard]] uint64_t checksum() const { return checksum_; }

  const Function& operator[](const codegen::Program& program) const {
    return *functions_.at(key_of(program));
  }

 private:
  friend class KernelLoader;

  std::mutex mutex_;
  std::unordered_map<Digest, std::shared_ptr<const Function>> functions_;
  uint64_t checksum_ = 0;
  std::atomic<int64_t> missing_ = 0;
  std::atomic<bool> has_failed_ = false;
};

/// The CPU forms of plugins, by name.
using HostPlugins = std::map<std::string, std::function<void(const codegen::cpu::PluginCall&)>>;

/// By the key of their work.
using Tactics = std::map<Digest, std::string>;

/// Safe on any thread. Its jobs hold it, so that nobody who lets go of it waits for a compiler.
class KernelLoader : public std::enable_shared_from_this<KernelLoader> {
 public:
  /// Without a device it only fills the cache. With zero threads, it has one for each processor.
  KernelLoader(std::shared_ptr<const jit::Compiler> compiler, Device* device,
               std::shared_ptr<runtime_cache::Cache> cache, int threads);

  /// Compiles those that it must, side by side, and waits for them.
  std::shared_ptr<const Kernels> load(const codegen::Programs& programs);
  /// The same in the background, where `write` is called too. Dropping the result calls it off.
  std::shared_ptr<const Kernels> load_later(std::function<codegen::Programs(KernelLoader&)> write);
  /// Whether `load` would compile nothing.
  bool has_all(const codegen::Programs& programs);

  /// What tuning found, here or on an earlier start. See work_key, in runtime/kernels/variants.h.
  std::optional<std::string> find_tactic(const Digest& work);
  void put_tactic(const Digest& work, const std::string& tactic);
  /// What a check found on this model of GPU, with this driver and these kernels.
  std::optional<std::string> find_verdict(const std::string& check);
  void put_verdict(const std::string& check, const std::string& verdict);
  /// The tactics that have been found or put so far.
  Tactics tactics();
  /// They replace those, and the cache's. Each time starts a new era.
  void set_tactics(Tactics tactics);
  [[nodiscard]] int64_t tactics_era() const { return tactics_era_; }

  void add_host_plugins(const HostPlugins& plugins);
  HostPlugins host_plugins();

  /// No job uses the device once this returns.
  void detach();

  runtime_cache::Cache& cache() { return *cache_; }
  [[nodiscard]] int threads() const { return threads_; }
  [[nodiscard]] int64_t kernels_compiled() const { return compiled_; }
  [[nodiscard]] int64_t kernels_cached() const { return cached_; }

 private:
  class Claim;
  using Order = std::weak_ptr<Kernels>;
  using Maker = std::function<std::shared_ptr<const Function>()>;

  struct Posted {
    Order order;
    ThreadPool::Job job;
  };

  std::vector<ThreadPool::Job> jobs_for(const codegen::Programs& programs, const Order& order);
  void post(const Order& order, ThreadPool::Job job);
  void do_latest_job();
  void with_kernels(const Order& order, const std::function<void(Kernels&)>& action);
  void obtain(const codegen::Programs& programs, const Order& order);
  /// Delivers one that is loaded or in the cache, and gives whether it was.
  bool recall(const codegen::Program& program, const Order& order);
  void compile(const codegen::Batch& batch, const Order& order);
  void deliver(const codegen::Program& program, const Order& order,
               const runtime_cache::Entry& entry);
  void deliver(const codegen::Program& program, const Order& order, const Maker& make);
  std::shared_ptr<const Function> find(const codegen::Program& program);
  [[nodiscard]] runtime_cache::Key cache_key(const codegen::Program& program) const;
  [[nodiscard]] runtime_cache::Key verdict_key(const std::string& check) const;
  std::optional<runtime_cache::Entry> look_up(const runtime_cache::Key& key,
                                              std::string* why_not = nullptr);

  std::shared_ptr<const jit::Compiler> compiler_;
  std::shared_ptr<runtime_cache::Cache> cache_;
  int threads_;
  bool is_on_host_;
  std::string hardware_;
  std::string driver_;
  std::string target_;

  std::shared_mutex device_mutex_;
  Device* device_;

  std::mutex mutex_;
  Recent<Digest, std::shared_ptr<const Function>> functions_{1024};
  std::set<Digest> claimed_;
  std::condition_variable released_;
  /// They wait here, not in the pool's queue, so that those called off can be dropped.
  std::vector<Posted> posted_;
  size_t turns_ = 0;  ///< In the pool's queue. Each does one of those jobs, if any is left.
  Tactics tactics_;
  HostPlugins host_plugins_;

  std::atomic<int64_t> tactics_era_ = 0;
  std::atomic<int64_t> compiled_ = 0;
  std::atomic<int64_t> cached_ = 0;
  ThreadPool pool_;
};

/// For a machine without a compiler. Fails if the caches' kernels for the target need a newer
/// driver.
void expect_loadable_kernels(runtime_cache::Cache& cache, const jit::Compiler& compiler,
                             const std::string& target);

}  // namespace ingot::runtime
