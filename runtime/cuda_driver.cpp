#include "runtime/cuda_driver.h"

#include "support/error.h"

namespace ingot::runtime {
namespace {

/// Functions are asked for as they were in this version, whatever the driver's and the header's.
/// It is the first whose graphs keep the edges of dependent launches.
constexpr int kPinnedVersion = 12030;

os::Library open_driver() {
  if (const auto library = os::Library::open("libcuda.so.1")) return *library;
  fail(Fault::Device, "no NVIDIA driver was found: to use a GPU, install one");
}

int checked_version(const os::Library& library) {
  int version = 0;
  library.function<decltype(cuDriverGetVersion)>("cuDriverGetVersion")(&version);
  if (version < kPinnedVersion) {
    fail(Fault::Device,
         "the NVIDIA driver is too old, at CUDA {}.{}: update it to release 545 or later",
         version / 1000, version % 1000 / 10);
  }
  return version;
}

}  // namespace

CudaDriver::CudaDriver() : library_(open_driver()), version_(checked_version(library_)) {
  verify(cuInit(0), "start the NVIDIA driver");
}

void* CudaDriver::find(const char* name) const {
  void* address = nullptr;
  library_.function<decltype(cuGetProcAddress)>("cuGetProcAddress_v2")(
      name, &address, kPinnedVersion, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
  if (address == nullptr) fail(Fault::Device, "the NVIDIA driver lacks {}: update it", name);
  return address;
}

void CudaDriver::verify(CUresult result, const char* action) const {
  if (result == CUDA_SUCCESS) return;
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    fail(Fault::Memory,
         "cannot {}: the GPU is out of memory. Close other programs, or use smaller inputs",
         action);
  }
  const char* reason = nullptr;
  cuGetErrorString(result, &reason);
  fail(Fault::Device, "cannot {}: {} (CUDA error {})", action,
       reason != nullptr ? reason : "unknown", static_cast<int>(result));
}

CUdevice CudaDriver::gpu(int ordinal) const {
  int count = 0;
  verify(cuDeviceGetCount(&count), "count GPUs");
  if (ordinal >= count)
    fail(Fault::Device, "there is no GPU cuda:{}: this machine has {}", ordinal, count);
  CUdevice device = 0;
  verify(cuDeviceGet(&device, ordinal), "find the GPU");
  return device;
}

CudaContext::CudaContext(std::optional<int> ordinal) {
  CUcontext current = nullptr;
  if (!ordinal) verify(cuCtxGetCurrent(&current), "find this thread's CUDA context");
  if (current != nullptr) {
    verify(cuCtxGetDevice(&device_), "use this thread's CUDA context");
    // It may be the primary one, which is then kept alive.
    unsigned flags = 0;
    int is_active = 0;
    verify(cuDevicePrimaryCtxGetState(device_, &flags, &is_active), "ask about the GPU");
    if (is_active != 0) retain_primary();
    context_ = current;
    return;
  }
  device_ = gpu(ordinal.value_or(0));
  retain_primary();
}

void CudaContext::retain_primary() {
  verify(cuDevicePrimaryCtxRetain(&context_, device_), "open the GPU");
  holds_primary_ = true;
}

CudaContext::~CudaContext() {
  if (holds_primary_) cuDevicePrimaryCtxRelease(device_);
}

std::shared_ptr<CUstream_st> CudaContext::make_stream() const {
  CUstream stream = nullptr;
  call("make a stream", cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  return own(stream, cuStreamDestroy);
}

int CudaContext::attribute(CUdevice_attribute which) const {
  int value = 0;
  verify(cuDeviceGetAttribute(&value, which, device_), "ask about the GPU");
  return value;
}

}  // namespace ingot::runtime
