// A runtime's streams: their priority, and the SMs that a green context confines their kernels to.
#pragma once

#include "runtime/device/cuda/driver.h"
#include "runtime/device/device.h"

namespace ingot::runtime {

class GreenContext;

class CudaStreams {
 public:
  CudaStreams(std::shared_ptr<const CudaContext> cuda, const DeviceOptions& options);

  [[nodiscard]] const Confinement& confinement() const { return confinement_; }
  [[nodiscard]] std::shared_ptr<CUstream_st> make() const { return make(priority_); }
  /// For the kernels that would go to the app's stream, with its priority. Null if they may go
  /// there: nothing confines them, or the app has put that stream into a green context itself.
  [[nodiscard]] std::shared_ptr<CUstream_st> stand_in_for(CUstream stream) const;

 private:
  [[nodiscard]] std::shared_ptr<CUstream_st> make(int priority) const;

  std::shared_ptr<const CudaContext> cuda_;
  int priority_;  ///< As CUDA counts: lower numbers come first.
  std::shared_ptr<const GreenContext> green_;
  Confinement confinement_;
};

}  // namespace ingot::runtime
