// The tensors that ONNX Runtime keeps on a GPU: where they come from, and how they get there.
#pragma once

#include <mutex>

#include "ingot/runtime.hpp"
#include "integrations/onnxruntime/boundary.h"

namespace ingot::ort {

/// Each run asks for its inputs' and outputs' memory anew, so freed blocks are kept for the next.
class GpuMemory : public OrtAllocator {
 public:
  explicit GpuMemory(uint32_t ordinal);

  [[nodiscard]] const OrtMemoryInfo* info() const { return info_; }
  /// The GPU is opened only now, since a session may never use it.
  Runtime runtime();

 private:
  void* allocate(size_t bytes);
  void release(void* memory);

  uint32_t ordinal_;
  Ort::MemoryInfo info_;
  std::mutex mutex_;
  std::optional<Runtime> runtime_;
  std::map<void*, std::pair<size_t, Buffer>> taken_;
  std::list<std::pair<size_t, Buffer>> spare_;  ///< The latest freed comes first.
  size_t spare_bytes_ = 0;
};

/// By the GPU's ordinal.
using GpuMemories = std::map<uint32_t, GpuMemory>;

/// Copies to, from and between those GPUs. ONNX Runtime releases it.
OrtDataTransferImpl* make_data_transfer(GpuMemories& gpus);

}  // namespace ingot::ort
