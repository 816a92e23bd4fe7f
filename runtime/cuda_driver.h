// The CUDA driver, opened at run time so that Ingot loads on a machine without one.
#pragma once

#include <cuda.h>

#include <memory>

#include "support/os.h"

namespace ingot::runtime {

class CudaDriver {
 public:
  /// Fails, saying what to install, if there is no driver or no GPU.
  CudaDriver();

  void verify(CUresult result, const char* action) const;
  /// Such as 13000, for CUDA 13.0.
  [[nodiscard]] int version() const { return version_; }

 private:
  [[nodiscard]] void* find(const char* name) const;

  os::Library library_;
  int version_;

 public:
  // cuda.h renames many of these by macro, to the versions that `find` is given.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define INGOT_BIND(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(find(#name))
  INGOT_BIND(cuInit);
  INGOT_BIND(cuGetErrorString);
  INGOT_BIND(cuDeviceGetCount);
  INGOT_BIND(cuDeviceGet);
  INGOT_BIND(cuDeviceGetName);
  INGOT_BIND(cuDeviceGetAttribute);
  INGOT_BIND(cuDevicePrimaryCtxRetain);
  INGOT_BIND(cuDevicePrimaryCtxRelease);
  INGOT_BIND(cuCtxPushCurrent);
  INGOT_BIND(cuCtxPopCurrent);
  INGOT_BIND(cuMemAlloc);
  INGOT_BIND(cuMemFree);
  INGOT_BIND(cuMemHostAlloc);
  INGOT_BIND(cuMemFreeHost);
  INGOT_BIND(cuMemcpyHtoDAsync);
  INGOT_BIND(cuMemcpyDtoHAsync);
  INGOT_BIND(cuMemcpyDtoDAsync);
  INGOT_BIND(cuMemsetD8Async);
  INGOT_BIND(cuModuleLoadData);
  INGOT_BIND(cuModuleUnload);
  INGOT_BIND(cuModuleGetFunction);
  INGOT_BIND(cuFuncSetAttribute);
  INGOT_BIND(cuTensorMapEncodeTiled);
  INGOT_BIND(cuTensorMapEncodeIm2col);
  INGOT_BIND(cuLaunchKernelEx);
  INGOT_BIND(cuStreamCreate);
  INGOT_BIND(cuStreamDestroy);
  INGOT_BIND(cuStreamSynchronize);
  INGOT_BIND(cuStreamBeginCapture);
  INGOT_BIND(cuStreamGetCaptureInfo);
  INGOT_BIND(cuStreamUpdateCaptureDependencies);
  INGOT_BIND(cuStreamEndCapture);
  INGOT_BIND(cuGraphDestroy);
  INGOT_BIND(cuGraphInstantiateWithFlags);
  INGOT_BIND(cuGraphExecUpdate);
  INGOT_BIND(cuGraphExecDestroy);
  INGOT_BIND(cuGraphLaunch);
  INGOT_BIND(cuEventCreate);
  INGOT_BIND(cuEventDestroy);
  INGOT_BIND(cuEventRecord);
  INGOT_BIND(cuEventSynchronize);
  INGOT_BIND(cuEventElapsedTime);
#undef INGOT_BIND
};

/// A GPU's primary context. All that is made in it keeps it alive.
class CudaContext : public CudaDriver, public std::enable_shared_from_this<CudaContext> {
 public:
  explicit CudaContext(int ordinal);
  ~CudaContext();
  CudaContext(const CudaContext&) = delete;
  CudaContext& operator=(const CudaContext&) = delete;

  [[nodiscard]] CUdevice device() const { return device_; }
  [[nodiscard]] int attribute(CUdevice_attribute which) const;

  /// Calls the driver with this context current, and leaves the thread's own as it was.
  template <class... Parameters, class... Arguments>
  CUresult attempt(CUresult (*function)(Parameters...), Arguments... arguments) const {
    if (const CUresult result = cuCtxPushCurrent(context_); result != CUDA_SUCCESS) return result;
    const CUresult result = function(arguments...);
    cuCtxPopCurrent(nullptr);
    return result;
  }

  /// The same, failing with "cannot `action`".
  template <class Function, class... Arguments>
  void call(const char* action, Function function, Arguments... arguments) const {
    verify(attempt(function, arguments...), action);
  }

  template <class T>
  std::shared_ptr<T> own(T* handle, CUresult (*destroy)(T*)) const {
    return {handle, [self = shared_from_this(), destroy](T* x) { self->attempt(destroy, x); }};
  }

 private:
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
};

}  // namespace ingot::runtime
