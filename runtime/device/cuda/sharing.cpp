#include "runtime/device/cuda/sharing.h"

#include <array>

#include "support/error.h"

namespace ingot::runtime {
namespace {

using enum SharedHandle::Kind;

int64_t element_bytes(CUarray_format format) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_UNORM_INT8X1:
    case CU_AD_FORMAT_UNORM_INT8X2:
    case CU_AD_FORMAT_UNORM_INT8X4: return 1;
    case CU_AD_FORMAT_HALF: return 2;
    default: return 0;
  }
}

/// The descriptions of memory and of semaphores hold their handles alike.
template <class Description>
Description holding(const SharedHandle& handle) {
  Description description{};
  if constexpr (os::kIsWindows) {
    description.handle.win32.handle = reinterpret_cast<void*>(handle.value);
  } else {
    if (contains(std::array{D3d12Heap, D3d12Resource, D3d12Fence}, handle.kind))
      fail(Fault::Unsupported, "a handle of Direct3D 12 can be imported only on Windows");
    check(handle.value >= 0 && handle.value <= INT32_MAX, "{} is not a file descriptor",
          handle.value);
    description.handle.fd = static_cast<int>(handle.value);
  }
  return description;
}

CUexternalMemoryHandleType memory_type(SharedHandle::Kind kind) {
  if (kind == D3d12Heap) return CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_HEAP;
  if (kind == D3d12Resource) return CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_RESOURCE;
  return os::kIsWindows ? CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32
                        : CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD;
}

CUexternalSemaphoreHandleType semaphore_type(SharedHandle::Kind kind) {
  if (kind == D3d12Fence) return CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D12_FENCE;
  if (kind == VulkanTimelineSemaphore) {
    return os::kIsWindows ? CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_WIN32
                          : CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD;
  }
  return os::kIsWindows ? CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32
                        : CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD;
}

/// The driver has no word of its own for a handle that is wrong, and the GPU is none the worse.
void verify_import(const CudaContext& cuda, CUresult result, const char* what) {
  if (result == CUDA_ERROR_UNKNOWN || result == CUDA_ERROR_INVALID_VALUE ||
      result == CUDA_ERROR_INVALID_HANDLE || result == CUDA_ERROR_OPERATING_SYSTEM) {
    fail(Fault::Argument,
         "the driver refuses the {} (CUDA error {}): check its kind, its size, and that this GPU "
         "exported it",
         what, static_cast<int>(result));
  }
  cuda.verify(result, "import a handle");
}

}  // namespace

ArraySize measure_cuda_array(const CudaContext& cuda, Address array) {
  CUDA_ARRAY3D_DESCRIPTOR facts{};
  cuda.call("ask about a CUDA array", cuda.cuArray3DGetDescriptor, &facts,
            static_cast<CUarray>(pointer_to(array)));
  const int64_t bytes = facts.Depth == 0 ? element_bytes(facts.Format) : 0;
  return {std::max<int64_t>(static_cast<int64_t>(facts.Height), 1),
          static_cast<int64_t>(facts.Width) * facts.NumChannels * bytes, bytes};
}

void copy_cuda_rows(const CudaContext& cuda, const Rows& to, const Rows& from, int64_t row_bytes,
                    int64_t count, CUstream stream) {
  if (row_bytes == 0 || count == 0) return;
  const auto place = [](const Rows& rows, CUmemorytype& type, CUarray& array, CUdeviceptr& start,
                        size_t& pitch) {
    type = rows.is_array ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_DEVICE;
    if (rows.is_array) array = static_cast<CUarray>(pointer_to(rows.start));
    if (!rows.is_array) start = rows.start;
    pitch = rows.pitch;
  };
  CUDA_MEMCPY2D copy{};
  place(from, copy.srcMemoryType, copy.srcArray, copy.srcDevice, copy.srcPitch);
  place(to, copy.dstMemoryType, copy.dstArray, copy.dstDevice, copy.dstPitch);
  copy.WidthInBytes = row_bytes;
  copy.Height = count;
  cuda.call("copy a frame", cuda.cuMemcpy2DAsync, &copy, stream);
}

Allocation import_cuda_memory(const CudaContext& cuda, const SharedHandle& handle, int64_t bytes) {
  auto description = holding<CUDA_EXTERNAL_MEMORY_HANDLE_DESC>(handle);
  description.type = memory_type(handle.kind);
  description.size = bytes;
  if (handle.kind == VulkanDedicatedMemory || handle.kind == D3d12Resource)
    description.flags = CUDA_EXTERNAL_MEMORY_DEDICATED;
  CUexternalMemory imported = nullptr;
  verify_import(cuda, cuda.attempt(cuda.cuImportExternalMemory, &imported, &description), "memory");
  const auto memory = cuda.own(imported, cuda.cuDestroyExternalMemory);

  CUDA_EXTERNAL_MEMORY_BUFFER_DESC whole{};
  whole.size = bytes;
  CUdeviceptr start = 0;
  verify_import(cuda, cuda.attempt(cuda.cuExternalMemoryGetMappedBuffer, &start, imported, &whole),
                "memory");
  const auto unmap = [owner = cuda.shared_from_this(), memory, start](const void*) {
    owner->attempt(owner->cuMemFree, start);
  };
  return {start, bytes, {pointer_to(start), unmap}};
}

CudaSemaphore::CudaSemaphore(std::shared_ptr<const CudaContext> cuda, const SharedHandle& handle)
    : cuda_(std::move(cuda)) {
  auto description = holding<CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC>(handle);
  description.type = semaphore_type(handle.kind);
  CUexternalSemaphore imported = nullptr;
  verify_import(*cuda_, cuda_->attempt(cuda_->cuImportExternalSemaphore, &imported, &description),
                "semaphore");
  handle_ = cuda_->own(imported, cuda_->cuDestroyExternalSemaphore);
}

void CudaSemaphore::await(CUstream stream, uint64_t value) const {
  CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS parameters{};
  parameters.params.fence.value = value;
  CUexternalSemaphore handle = handle_.get();
  cuda_->call("wait for a semaphore", cuda_->cuWaitExternalSemaphoresAsync, &handle, &parameters,
              1U, stream);
}

void CudaSemaphore::signal(CUstream stream, uint64_t value) const {
  CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS parameters{};
  parameters.params.fence.value = value;
  CUexternalSemaphore handle = handle_.get();
  cuda_->call("signal a semaphore", cuda_->cuSignalExternalSemaphoresAsync, &handle, &parameters,
              1U, stream);
}

}  // namespace ingot::runtime
