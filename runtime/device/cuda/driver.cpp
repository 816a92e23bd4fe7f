#include "runtime/device/cuda/driver.h"

#include "codegen/target.h"
#include "support/error.h"

namespace ingot::runtime {
namespace {

/// Functions are asked for as they were in this version, whatever the driver's and the header's.
/// It is the first whose graphs keep the edges of dependent launches.
constexpr int kPinnedVersion = 12030;

os::Library open_driver() {
  if (const auto library = os::Library::open(os::kIsWindows ? "nvcuda.dll" : "libcuda.so.1"))
    return *library;
  fail(Fault::NoDriver, "no NVIDIA driver was found: to use a GPU, install one");
}

int checked_version(const os::Library& library) {
  int version = 0;
  if (library.function<decltype(cuDriverGetVersion)>("cuDriverGetVersion")(&version) ==
      CUDA_ERROR_STUB_LIBRARY) {
    fail(Fault::NoDriver, "the NVIDIA driver in '{}' is a stub for linking: install a real one",
         library.folder());
  }
  if (version < kPinnedVersion) {
    fail(Fault::OldDriver,
         "the NVIDIA driver is too old, at CUDA {}.{}: update it to release 545 or later",
         version / 1000, version % 1000 / 10);
  }
  return version;
}

struct Diagnosis {
  Fault fault;
  const char* cure;
};

Diagnosis diagnose(CUresult result) {
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      return {Fault::Memory, "Close other programs that use the GPU, or use smaller inputs"};
    case CUDA_ERROR_NO_DEVICE:
      return {Fault::NoGpu,
              "Check that the GPU is enabled, and not hidden by CUDA_VISIBLE_DEVICES"};
    case CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION: return {Fault::OldDriver, "Update the NVIDIA driver"};
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
      return {Fault::Device, "The NVIDIA driver was changed while it ran: restart the computer"};
    // After any of these, every call in the context fails.
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_UNKNOWN: return {Fault::DeviceLost, "The GPU is lost: start the program again"};
    default: return {Fault::Device, "Run `ingot doctor`"};
  }
}

}  // namespace

CudaDriver::CudaDriver() : library_(open_driver()), version_(checked_version(library_)) {
  const CUresult result = cuInit(0);
  // As after a suspend, when no program can use it.
  if (result == CUDA_ERROR_UNKNOWN)
    fail(Fault::Device, "the NVIDIA driver does not start: restart the computer");
  verify(result, "start the NVIDIA driver");
}

void* CudaDriver::find(const char* name) const { return find(name, kPinnedVersion); }

void* CudaDriver::find(const char* name, int version) const {
  void* address = nullptr;
  library_.function<decltype(cuGetProcAddress)>("cuGetProcAddress_v2")(
      name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
  if (address == nullptr) fail(Fault::OldDriver, "the NVIDIA driver lacks {}: update it", name);
  return address;
}

void CudaDriver::verify(CUresult result, const char* action) const {
  if (result == CUDA_SUCCESS) return;
  const char* reason = nullptr;
  cuGetErrorString(result, &reason);
  const auto [fault, cure] = diagnose(result);
  fail(fault, "cannot {}: {} (CUDA error {}). {}", action, reason != nullptr ? reason : "unknown",
       static_cast<int>(result), cure);
}

int CudaDriver::gpu_count() const {
  int count = 0;
  verify(cuDeviceGetCount(&count), "count GPUs");
  return count;
}

CUdevice CudaDriver::gpu(std::optional<int> ordinal) const {
  const int count = gpu_count();
  for (int i = 0; i < count && !ordinal; ++i) {
    if (codegen::Target::supports(architecture(gpu(i)))) ordinal = i;
  }
  if (ordinal.value_or(0) >= count) {
    fail(Fault::NoGpu, "there is no GPU cuda:{}: this machine has {}", ordinal.value_or(0), count);
  }
  CUdevice device = 0;
  verify(cuDeviceGet(&device, ordinal.value_or(0)), "find the GPU");
  return device;
}

int CudaDriver::ordinal_of(uint64_t luid) const {
  for (int i = 0; i < gpu_count(); ++i) {
    uint64_t own = 0;
    unsigned nodes = 0;
    if (cuDeviceGetLuid(reinterpret_cast<char*>(&own), &nodes, gpu(i)) == CUDA_SUCCESS &&
        own == luid)
      return i;
  }
  fail(Fault::NoGpu,
       "no NVIDIA GPU has that LUID: the adapter may be another maker's. Choose an NVIDIA one, or "
       "the device auto");
}

int CudaDriver::attribute(CUdevice gpu, CUdevice_attribute which) const {
  int value = 0;
  verify(cuDeviceGetAttribute(&value, which, gpu), "ask about the GPU");
  return value;
}

int CudaDriver::architecture(CUdevice gpu) const {
  return 10 * attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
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
  device_ = gpu(ordinal);
  retain_primary();
}

void CudaContext::retain_primary() {
  verify(cuDevicePrimaryCtxRetain(&primary_, device_), "open the GPU");
  context_ = primary_;
}

CudaContext::~CudaContext() {
  if (primary_ != nullptr) cuDevicePrimaryCtxRelease(device_);
}

std::shared_ptr<CUstream_st> CudaContext::make_stream() const {
  CUstream stream = nullptr;
  call("make a stream", cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  return own(stream, cuStreamDestroy);
}

std::shared_ptr<CUevent_st> CudaContext::make_event(unsigned flags) const {
  CUevent event = nullptr;
  call("make an event", cuEventCreate, &event, flags);
  return own(event, cuEventDestroy);
}

}  // namespace ingot::runtime
