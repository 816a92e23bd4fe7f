#pragma once

#include "runtime/device.h"

namespace ingot::runtime {

std::unique_ptr<Device> open_cuda(int ordinal, const DeviceOptions& options);

struct CudaInstallation {
  int version = 0;  ///< Such as 13000, for CUDA 13.0.
  int gpus = 0;
};

/// Fails, saying what to install, if there is no driver that works.
CudaInstallation find_cuda();

}  // namespace ingot::runtime
