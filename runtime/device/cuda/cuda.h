// The CUDA device, and what is installed for it.
#pragma once

#include "runtime/device/device.h"

namespace ingot::runtime {

/// Of the GPU that a device's name gives, if it gives one. Fails for a name that is not a GPU's.
std::optional<int> find_ordinal(const std::string& name);

/// Without an ordinal: this thread's CUDA context, or else the first GPU that is new enough.
std::unique_ptr<Device> open_cuda(std::optional<int> ordinal, const DeviceOptions& options);

struct CudaInstallation {
  int version = 0;  ///< Such as 13000, for CUDA 13.0.
  int gpus = 0;
};

/// Fails, saying what to install, if there is no driver that works.
CudaInstallation find_cuda();

struct GpuFacts {
  int cuda_version = 0;
  int architecture = 0;
  int64_t bytes = 0;
  std::string name;
};

/// It makes no context, and so is quick.
GpuFacts find_gpu(std::optional<int> ordinal);

}  // namespace ingot::runtime
