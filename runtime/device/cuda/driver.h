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
  [[nodiscard]] int gpu_count() const;
  /// Without an ordinal: the first that is new enough, or else the first.
  [[nodiscard]] CUdevice gpu(std::optional<int> ordinal) const;
  /// Of the adapter that Direct3D and Vulkan know by this number. Only Windows has them.
  [[nodiscard]] int ordinal_of(uint64_t luid) const;
  [[nodiscard]] int attribute(CUdevice gpu, CUdevice_attribute which) const;
  /// Such as 86.
  [[nodiscard]] int architecture(CUdevice gpu) const;
  /// As it was in that version, which the driver is as new as.
  [[nodiscard]] void* find(const char* name, int version) const;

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
  INGOT_BIND(cuDeviceGetLuid);
  INGOT_BIND(cuDeviceTotalMem);
  INGOT_BIND(cuDeviceGetAttribute);
  INGOT_BIND(cuDevicePrimaryCtxRetain);
  INGOT_BIND(cuDevicePrimaryCtxRelease);
  INGOT_BIND(cuCtxPushCurrent);
  INGOT_BIND(cuCtxPopCurrent);
  INGOT_BIND(cuCtxGetCurrent);
  INGOT_BIND(cuCtxGetDevice);
  INGOT_BIND(cuCtxSynchronize);
  INGOT_BIND(cuDevicePrimaryCtxGetState);
  INGOT_BIND(cuThreadExchangeStreamCaptureMode);
  INGOT_BIND(cuMemGetInfo);
  INGOT_BIND(cuPointerGetAttribute);
  INGOT_BIND(cuMemPoolCreate);
  INGOT_BIND(cuMemPoolDestroy);
  INGOT_BIND(cuMemAllocFromPoolAsync);
  INGOT_BIND(cuMemFreeAsync);
  INGOT_BIND(cuMemAlloc);
  INGOT_BIND(cuMemFree);
  INGOT_BIND(cuMemHostAlloc);
  INGOT_BIND(cuMemFreeHost);
  INGOT_BIND(cuMemcpyAsync);
  INGOT_BIND(cuMemcpyDtoHAsync);
  INGOT_BIND(cuMemcpy2DAsync);
  INGOT_BIND(cuMemsetD8Async);
  INGOT_BIND(cuArray3DGetDescriptor);
  INGOT_BIND(cuImportExternalMemory);
  INGOT_BIND(cuExternalMemoryGetMappedBuffer);
  INGOT_BIND(cuDestroyExternalMemory);
  INGOT_BIND(cuImportExternalSemaphore);
  INGOT_BIND(cuWaitExternalSemaphoresAsync);
  INGOT_BIND(cuSignalExternalSemaphoresAsync);
  INGOT_BIND(cuDestroyExternalSemaphore);
  INGOT_BIND(cuModuleLoadData);
  INGOT_BIND(cuModuleUnload);
  INGOT_BIND(cuModuleGetFunction);
  INGOT_BIND(cuFuncSetAttribute);
  INGOT_BIND(cuOccupancyMaxActiveBlocksPerMultiprocessor);
  INGOT_BIND(cuTensorMapEncodeTiled);
  INGOT_BIND(cuTensorMapEncodeIm2col);
  INGOT_BIND(cuLaunchKernelEx);
  INGOT_BIND(cuStreamCreate);
  INGOT_BIND(cuStreamCreateWithPriority);
  INGOT_BIND(cuStreamGetPriority);
  INGOT_BIND(cuStreamGetCtx);
  INGOT_BIND(cuStreamWaitEvent);
  INGOT_BIND(cuStreamDestroy);
  INGOT_BIND(cuStreamSynchronize);
  INGOT_BIND(cuStreamIsCapturing);
  INGOT_BIND(cuStreamBeginCapture);
  INGOT_BIND(cuStreamBeginCaptureToGraph);
  INGOT_BIND(cuStreamGetCaptureInfo);
  INGOT_BIND(cuStreamUpdateCaptureDependencies);
  INGOT_BIND(cuStreamEndCapture);
  INGOT_BIND(cuGraphAddNode);
  INGOT_BIND(cuGraphConditionalHandleCreate);
  INGOT_BIND(cuGraphDestroy);
  INGOT_BIND(cuGraphInstantiateWithFlags);
  INGOT_BIND(cuGraphExecKernelNodeSetParams);
  INGOT_BIND(cuGraphExecDestroy);
  INGOT_BIND(cuGraphLaunch);
  INGOT_BIND(cuEventCreate);
  INGOT_BIND(cuEventDestroy);
  INGOT_BIND(cuEventRecord);
  INGOT_BIND(cuEventQuery);
  INGOT_BIND(cuEventSynchronize);
  INGOT_BIND(cuEventElapsedTime);
#undef INGOT_BIND
};

/// A GPU's primary context, which all that is made in it keeps alive; or one of the app's own.
class CudaContext : public CudaDriver, public std::enable_shared_from_this<CudaContext> {
 public:
  /// Without an ordinal: this thread's, or else that of the GPU which `gpu` picks.
  explicit CudaContext(std::optional<int> ordinal);
  ~CudaContext();
  CudaContext(const CudaContext&) = delete;
  CudaContext& operator=(const CudaContext&) = delete;

  [[nodiscard]] CUdevice device() const { return device_; }
  [[nodiscard]] CUcontext context() const { return context_; }
  [[nodiscard]] bool is_primary() const { return context_ == primary_; }

  /// Calls the driver with this context current, and leaves the thread's own as it was. It does not
  /// spoil a graph that the app is capturing on some other stream.
  template <class... Parameters, class... Arguments>
  CUresult attempt(CUresult (*function)(Parameters...), Arguments... arguments) const {
    return within([&] { return function(arguments...); });
  }

  /// The same for any work.
  template <class Work>
  CUresult within(const Work& work) const {
    if (const CUresult result = cuCtxPushCurrent(context_); result != CUDA_SUCCESS) return result;
    const Visit visit(*this);
    return work();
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

  [[nodiscard]] std::shared_ptr<CUstream_st> make_stream() const;

  [[nodiscard]] std::shared_ptr<CUevent_st> make_event(
      unsigned flags = CU_EVENT_DISABLE_TIMING) const;

 private:
  /// It pops the context as it goes.
  class Visit {
   public:
    explicit Visit(const CudaDriver& cuda) : cuda_(cuda) {
      cuda_.cuThreadExchangeStreamCaptureMode(&mode_);
    }
    ~Visit() {
      cuda_.cuThreadExchangeStreamCaptureMode(&mode_);
      cuda_.cuCtxPopCurrent(nullptr);
    }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;

   private:
    const CudaDriver& cuda_;
    CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  };

  void retain_primary();

  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  CUcontext primary_ = nullptr;  ///< If this holds it.
};

}  // namespace ingot::runtime
