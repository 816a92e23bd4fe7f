#include "runtime/device/cuda/streams.h"

#include <map>
#include <mutex>

#include "support/error.h"
#include "support/log.h"

namespace ingot::runtime {
namespace {

/// The first with streams that are made directly in a green context.
constexpr int kGreenVersion = 12050;

/// Of the groups that a GPU's SMs come in, those that the fewest of this process's runtimes hold.
/// It looks from the end, since an app that divides the GPU itself mostly starts at the front.
/// Gives their places, with what holds them.
std::map<size_t, std::shared_ptr<const void>> take_groups(CUdevice gpu, size_t all, size_t wanted) {
  static std::mutex mutex;
  static auto& holders = *new std::map<CUdevice, std::vector<std::shared_ptr<const void>>>;
  const std::scoped_lock lock(mutex);
  auto& groups = holders[gpu];
  while (groups.size() < all) groups.push_back(std::make_shared<char>());
  Ints order = count_up(0, static_cast<int64_t>(all));
  std::ranges::sort(order, {}, [&](int64_t i) { return std::pair(groups[i].use_count(), -i); });
  std::map<size_t, std::shared_ptr<const void>> taken;
  for (const int64_t place : std::span(order).first(wanted)) taken[place] = groups[place];
  return taken;
}

}  // namespace

class GreenContext : public std::enable_shared_from_this<GreenContext> {
 public:
  /// With as many whole groups as `most` SMs fill, and at least one.
  GreenContext(std::shared_ptr<const CudaContext> cuda, int most) : cuda_(std::move(cuda)) {
    const std::vector<CUdevResource> groups = smallest_groups();
    const size_t count = std::clamp<size_t>(most / groups.at(0).sm.smCount, 1, groups.size());
    held_ = take_groups(cuda_->device(), groups.size(), count);
    auto own = transformed(held_, [&](const auto& entry) { return groups[entry.first]; });
    processors_ = std::ssize(own) * groups[0].sm.smCount;
    CUdevResourceDesc description = nullptr;
    cuda_->call("make a green context", cuDevResourceGenerateDesc, &description, own.data(),
                own.size());
    CUgreenCtx made = nullptr;
    cuda_->call("make a green context", cuGreenCtxCreate, &made, description, cuda_->device(),
                CU_GREEN_CTX_DEFAULT_STREAM);
    handle_ = cuda_->own(made, cuGreenCtxDestroy);
  }

  [[nodiscard]] int64_t processors() const { return processors_; }

  [[nodiscard]] std::shared_ptr<CUstream_st> make_stream(int priority) const {
    CUstream stream = nullptr;
    cuda_->call("make a stream", cuGreenCtxStreamCreate, &stream, handle_.get(),
                CU_STREAM_NON_BLOCKING, priority);
    return {stream, [self = shared_from_this()](CUstream x) {
              self->cuda_->attempt(self->cuda_->cuStreamDestroy, x);
            }};
  }

  [[nodiscard]] bool is_in_any(CUstream stream) const {
    CUgreenCtx home = nullptr;
    cuda_->call("use the stream", cuStreamGetGreenCtx, stream, &home);
    return home != nullptr;
  }

 private:
  [[nodiscard]] std::vector<CUdevResource> smallest_groups() const {
    CUdevResource whole{};
    cuda_->call("divide the GPU", cuDeviceGetDevResource, cuda_->device(), &whole,
                CU_DEV_RESOURCE_TYPE_SM);
    unsigned count = whole.sm.smCount;
    std::vector<CUdevResource> groups(count);
    cuda_->call("divide the GPU", cuDevSmResourceSplitByCount, groups.data(), &count, &whole,
                nullptr, 0, 1);
    if (count == 0) fail(Fault::Device, "the driver does not divide this GPU");
    groups.resize(count);
    return groups;
  }

  std::shared_ptr<const CudaContext> cuda_;
// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define INGOT_BIND(name) \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>(cuda_->find(#name, kGreenVersion))
  INGOT_BIND(cuDeviceGetDevResource);
  INGOT_BIND(cuDevSmResourceSplitByCount);
  INGOT_BIND(cuDevResourceGenerateDesc);
  INGOT_BIND(cuGreenCtxCreate);
  INGOT_BIND(cuGreenCtxDestroy);
  INGOT_BIND(cuGreenCtxStreamCreate);
  INGOT_BIND(cuStreamGetGreenCtx);
#undef INGOT_BIND
  // NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)
  std::map<size_t, std::shared_ptr<const void>> held_;
  std::shared_ptr<CUgreenCtx_st> handle_;
  int64_t processors_ = 0;
};

CudaStreams::CudaStreams(std::shared_ptr<const CudaContext> cuda, const DeviceOptions& options)
    : cuda_(std::move(cuda)), priority_(-options.priority) {
  const int all = cuda_->attribute(cuda_->device(), CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  if (options.processors == 0 || options.processors >= all) {
    confinement_.why_not = "it may use all the SMs";
    return;
  }
  try {
    if (cuda_->version() < kGreenVersion)
      fail(Fault::OldDriver, "that takes release 555 of the NVIDIA driver: update it");
    check(cuda_->is_primary(),
          "that takes the GPU's primary CUDA context, and not one of the app's own");
    green_ = std::make_shared<GreenContext>(cuda_, options.processors);
    confinement_.processors = green_->processors();
  } catch (const Error& error) {
    if (error.fault() == Fault::DeviceLost) throw;
    confinement_.why_not = error.what();
    log(LogLevel::Info, "kernels are not confined to their SMs: {}", error.what());
  }
}

std::shared_ptr<CUstream_st> CudaStreams::make(int priority) const {
  if (green_) return green_->make_stream(priority);
  CUstream stream = nullptr;
  cuda_->call("make a stream", cuda_->cuStreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING,
              priority);
  return cuda_->own(stream, cuda_->cuStreamDestroy);
}

std::shared_ptr<CUstream_st> CudaStreams::stand_in_for(CUstream stream) const {
  if (!green_ || green_->is_in_any(stream)) return nullptr;
  int priority = 0;
  cuda_->call("use the stream", cuda_->cuStreamGetPriority, stream, &priority);
  return make(priority);
}

}  // namespace ingot::runtime
