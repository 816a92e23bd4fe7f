#include "integrations/onnxruntime/gpu_memory.h"

#include <bit>

namespace ingot::ort {
namespace {

constexpr size_t kMostSpareBytes = size_t{256} << 20;
constexpr size_t kMostSpareBlocks = 1024;

/// Eight sizes to each doubling, so that a block suits tensors that are nearly as large.
size_t block_size(size_t bytes) {
  const size_t step = std::max<size_t>(std::bit_floor(bytes) / 8, 256);
  return (bytes + step - 1) / step * step;
}

class DataTransfer : public OrtDataTransferImpl {
 public:
  explicit DataTransfer(GpuMemories& gpus) : OrtDataTransferImpl{}, gpus_(gpus) {
    ort_version_supported = ORT_API_VERSION;
    Release = [](OrtDataTransferImpl* self) noexcept { delete static_cast<DataTransfer*>(self); };
    CanCopy = [](const OrtDataTransferImpl* self, const OrtMemoryDevice* from,
                 const OrtMemoryDevice* to) noexcept {
      return static_cast<const DataTransfer*>(self)->copier_between(from, to) != nullptr;
    };
    CopyTensors = [](OrtDataTransferImpl* self, const OrtValue** from, OrtValue** to,
                     OrtSyncStream** streams, size_t count) noexcept {
      return guard([&] {
        for (size_t i = 0; i < count; ++i)
          static_cast<DataTransfer*>(self)->copy(from[i], to[i],
                                                 streams != nullptr && streams[i] != nullptr);
      });
    };
  }

 private:
  bool is_on_host(const OrtMemoryDevice* device) const {
    return api_.MemoryDevice_GetDeviceType(device) == OrtMemoryInfoDeviceType_CPU ||
           api_.MemoryDevice_GetMemoryType(device) == OrtDeviceMemoryType_HOST_ACCESSIBLE;
  }

  GpuMemory* gpu_of(const OrtMemoryDevice* device) const {
    if (is_on_host(device) || api_.MemoryDevice_GetVendorId(device) != kNvidia) return nullptr;
    const auto found = gpus_.find(api_.MemoryDevice_GetDeviceId(device));
    return found != gpus_.end() ? &found->second : nullptr;
  }

  GpuMemory* copier_between(const OrtMemoryDevice* from, const OrtMemoryDevice* to) const {
    if (is_on_host(from)) return gpu_of(to);
    return is_on_host(to) || gpu_of(to) != nullptr ? gpu_of(from) : nullptr;
  }

  /// A stream is another provider's.
  void copy(const OrtValue* from, OrtValue* to, bool follows_a_stream) const {
    const auto device_of = api_.Value_GetMemoryDevice;
    const Runtime runtime = copier_between(device_of(from), device_of(to))->runtime();
    if (follows_a_stream) runtime.wait();
    const Ort::ConstValue source(from);
    void* target = Ort::UnownedValue(to).GetTensorMutableRawData();
    if (target != source.GetTensorRawData())
      runtime.copy(target, source.GetTensorRawData(), source.GetTensorSizeInBytes());
  }

  const OrtEpApi& api_ = Ort::GetEpApi();
  GpuMemories& gpus_;
};

}  // namespace

// It goes by CUDA's own name, so that tensors which an app has bound as "cuda" are used in place.
GpuMemory::GpuMemory(uint32_t ordinal)
    : OrtAllocator{},
      ordinal_(ordinal),
      info_("Cuda", OrtMemoryInfoDeviceType_GPU, kNvidia, ordinal, OrtDeviceMemoryType_DEFAULT, 0,
            OrtDeviceAllocator) {
  version = ORT_API_VERSION;
  Alloc = Reserve = [](OrtAllocator* self, size_t bytes) {
    return abi::shielded<void*>(nullptr,
                                [&] { return static_cast<GpuMemory*>(self)->allocate(bytes); });
  };
  Free = [](OrtAllocator* self, void* memory) { static_cast<GpuMemory*>(self)->release(memory); };
  Info = [](const OrtAllocator* self) { return static_cast<const GpuMemory*>(self)->info(); };
}

Runtime GpuMemory::runtime() {
  const std::scoped_lock lock(mutex_);
  if (!runtime_)
    runtime_.emplace(Options{{"device", fmt::format("cuda:{}", ordinal_)}, {"cache", ""}});
  return *runtime_;
}

void* GpuMemory::allocate(size_t bytes) {
  if (bytes == 0) return nullptr;
  const size_t size = block_size(bytes);
  const Runtime gpu = runtime();
  const std::scoped_lock lock(mutex_);
  const auto take = [&](const Buffer& block) {
    return taken_.try_emplace(block.data(), size, block).first->first;
  };
  if (const auto spare = std::ranges::find(spare_, size, &std::pair<size_t, Buffer>::first);
      spare != spare_.end()) {
    void* memory = take(spare->second);
    spare_.erase(spare);
    spare_bytes_ -= size;
    return memory;
  }
  try {
    return take(gpu.allocate(size));
  } catch (const Exception&) {
    spare_.clear();
    spare_bytes_ = 0;
    return take(gpu.allocate(size));
  }
}

void GpuMemory::release(void* memory) {
  const std::scoped_lock lock(mutex_);
  auto block = taken_.extract(memory);
  if (!block) return;
  spare_bytes_ += spare_.emplace_front(std::move(block.mapped())).first;
  for (; spare_bytes_ > kMostSpareBytes || spare_.size() > kMostSpareBlocks; spare_.pop_back())
    spare_bytes_ -= spare_.back().first;
}

OrtDataTransferImpl* make_data_transfer(GpuMemories& gpus) { return new DataTransfer(gpus); }

}  // namespace ingot::ort
