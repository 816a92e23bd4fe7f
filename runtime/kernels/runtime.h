// A device, with its loader of kernels and of memory.
#pragma once

#include "runtime/kernels/loader.h"

namespace ingot::runtime {

struct RuntimeOptions {
  runtime_cache::CacheOptions cache{};
  int compile_threads = 0;  ///< Zero for one on each processor.
  /// The app's, in place of the device's own. It fails with Fault::Memory.
  std::function<Allocation(int64_t bytes)> allocator{};
};

/// Safe on any thread.
class Runtime {
 public:
  explicit Runtime(std::unique_ptr<Device> device, RuntimeOptions options = {})
      : device_(std::move(device)),
        loader_(std::make_shared<KernelLoader>(device_->compiler(), device_.get(),
                                               std::move(options.cache), options.compile_threads)),
        allocator_(std::move(options.allocator)) {}
  ~Runtime() { loader_->detach(); }
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  [[nodiscard]] Device& device() const { return *device_; }
  [[nodiscard]] KernelLoader& loader() const { return *loader_; }

  [[nodiscard]] Allocation allocate(int64_t bytes) const {
    return allocator_ && bytes > 0 ? allocator_(bytes) : device_->allocate(bytes);
  }

 private:
  std::unique_ptr<Device> device_;
  std::shared_ptr<KernelLoader> loader_;
  std::function<Allocation(int64_t bytes)> allocator_;
};

}  // namespace ingot::runtime
