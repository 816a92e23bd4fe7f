// A device, with its loader of kernels and of memory; and the other GPUs that it works with.
#pragma once

#include "jit/schedule/cards.h"
#include "runtime/kernels/loader.h"
#include "runtime/ranks/communicator.h"

namespace ingot::runtime {

struct RuntimeOptions {
  runtime_cache::CacheOptions cache{};
  int compile_threads = 0;  ///< Zero for one on each processor.
  /// The app's, in place of the first device's own. It fails with Fault::Memory.
  std::function<Allocation(int64_t bytes)> allocator{};
  std::vector<double> shares{};  ///< Of an engine's work, for each device. Else they go by speed.
  RankOptions rank{};
};

/// Safe on any thread.
class Runtime {
 public:
  explicit Runtime(std::unique_ptr<Device> device, RuntimeOptions options = {});
  /// It is the first device's, and divides engines by layers among all.
  Runtime(Devices devices, RuntimeOptions options);
  ~Runtime() { loader_->detach(); }
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  [[nodiscard]] Device& device() const { return *device_; }
  [[nodiscard]] KernelLoader& loader() const { return *loader_; }

  /// What to plan for: the device's own, without the features that it has failed.
  [[nodiscard]] codegen::Target target() const;
  /// Has `judge` hear of those that it has not yet, and forgoes the ones that it gives back.
  void judge_once(codegen::Features features,
                  const std::function<codegen::Features(codegen::Features)>& judge);

  [[nodiscard]] Allocation allocate(int64_t bytes) const {
    return options_.allocator && bytes > 0 ? options_.allocator(bytes) : device_->allocate(bytes);
  }

  [[nodiscard]] size_t device_count() const { return 1 + others_.size(); }
  /// That of one of its devices.
  Runtime& on(size_t device) { return device == 0 ? *this : *others_[device - 1]; }
  /// With the memory that they have free now.
  jit::Cards cards();

  /// Fails unless it is one of so many.
  int64_t rank_among(int64_t ranks);
  /// The first call waits for the other ranks.
  Communicator& communicator();
  /// The app's ncclComm_t.
  void set_communicator(void* handle);

 private:
  Runtime(std::unique_ptr<Device> device, RuntimeOptions options,
          std::shared_ptr<runtime_cache::Cache> cache);

  std::unique_ptr<Device> device_;
  RuntimeOptions options_;
  std::shared_ptr<runtime_cache::Cache> cache_;
  std::shared_ptr<KernelLoader> loader_;
  std::vector<std::unique_ptr<Runtime>> others_;
  std::mutex judging_;
  codegen::Features judged_ = 0;
  std::atomic<codegen::Features> forgone_ = 0;
  std::mutex joining_;
  std::unique_ptr<Communicator> communicator_;
};

}  // namespace ingot::runtime
