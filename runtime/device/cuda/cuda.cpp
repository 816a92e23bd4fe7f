#include "runtime/device/cuda/cuda.h"

#include <array>
#include <charconv>

#include "jit/compile/nvrtc.h"
#include "runtime/device/cuda/launch.h"
#include "runtime/device/cuda/modules.h"
#include "runtime/device/cuda/sharing.h"
#include "support/error.h"

namespace ingot::runtime {
namespace {

using codegen::Target;

std::string name_of(const CudaDriver& cuda, CUdevice gpu) {
  std::array<char, 256> name{};
  cuda.verify(cuda.cuDeviceGetName(name.data(), name.size() - 1, gpu), "name the GPU");
  return name.data();
}

/// The instructions and limits that were asked for, with this GPU's size and speed.
Target choose_target(const CudaContext& cuda, const DeviceOptions& options,
                     const Confinement& confinement) {
  const auto attribute = [&](auto which) { return cuda.attribute(cuda.device(), which); };
  Target target = Target::gpu(cuda.architecture(cuda.device()), name_of(cuda, cuda.device()));
  target.processors = confinement.processors > 0
                          ? confinement.processors
                          : attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  target.shared_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  target.sm_shared_bytes = target.shared_bytes + 1024;
  target.card = {};
  target.cache_bytes = attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  target.clock_hz = 1e3 * attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
  // Two transfers a clock, in kHz, over a bus in bits.
  const double bytes_per_second = 250.0 * attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                                  attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
  // A GPU that shares the host's memory may not know.
  if (bytes_per_second > 0) target.bytes_per_clock = bytes_per_second / target.clock_hz;
  target = options.applied_to(target);
  return options.target.empty() ? target : target.keeping_to(Target::parse(options.target));
}

class CudaDevice : public Device {
 public:
  CudaDevice(std::optional<int> ordinal, const DeviceOptions& options)
      : cuda_(std::make_shared<CudaContext>(ordinal)),
        memory_(std::make_shared<CudaMemory>(cuda_)),
        streams_(cuda_, options),
        target_(choose_target(*cuda_, options, streams_.confinement())),
        compiler_(std::make_shared<jit::Nvrtc>(
            target_,
            jit::Nvrtc::Options{target_.architecture != cuda_->architecture(cuda_->device()),
                                cuda_->version()})) {}

  [[nodiscard]] std::string name() const override {
    return fmt::format("cuda:{}", cuda_->device());
  }
  [[nodiscard]] std::string description() const override {
    return fmt::format("{}, {} SMs", name_of(*cuda_, cuda_->device()), target_.processors);
  }
  [[nodiscard]] std::string driver() const override {
    return fmt::format("CUDA {}.{}", cuda_->version() / 1000, cuda_->version() % 1000 / 10);
  }
  [[nodiscard]] const Target& target() const override { return target_; }
  [[nodiscard]] std::shared_ptr<const jit::Compiler> compiler() const override { return compiler_; }
  [[nodiscard]] bool reads_host_memory() const override { return false; }
  [[nodiscard]] int64_t free_bytes() const override {
    size_t free = 0;
    size_t total = 0;
    cuda_->call("ask about the GPU", cuda_->cuMemGetInfo, &free, &total);
    return static_cast<int64_t>(free);
  }
  [[nodiscard]] Confinement confinement() const override { return streams_.confinement(); }
  [[nodiscard]] bool may_hold(Address address) const override {
    int ordinal = cuda_->device();
    cuda_->attempt(cuda_->cuPointerGetAttribute, &ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                   address);
    return ordinal == cuda_->device();
  }
  void while_current(const std::function<void()>& work) const override {
    cuda_->verify(cuda_->within([&] { return work(), CUDA_SUCCESS; }), "use the GPU");
  }

  std::unique_ptr<Function> load(const codegen::Program& program,
                                 const std::string& binary) override {
    auto function = std::make_unique<CudaFunction>();
    function->module = modules_.load(binary, program.entry);
    function->threads = program.threads;
    cuda_->call("find a kernel", cuda_->cuModuleGetFunction, &function->handle,
                function->module.get(), program.entry.c_str());
    const auto reserve = [&](int64_t bytes) {
      cuda_->call("reserve shared memory", cuda_->cuFuncSetAttribute, function->handle,
                  CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, static_cast<int>(bytes));
    };
    reserve(program.shared_bytes);
    int residents = 0;
    cuda_->call("ask about a kernel", cuda_->cuOccupancyMaxActiveBlocksPerMultiprocessor,
                &residents, function->handle, program.threads,
                static_cast<size_t>(program.shared_bytes));
    function->occupancy = {residents, program.shared_bytes, target_};
    reserve(function->occupancy.most_shared_bytes());
    return function;
  }

  Allocation allocate(int64_t bytes) override { return memory_->on_device(bytes); }
  Allocation allocate_on_host(int64_t bytes) override { return memory_->on_host(bytes); }

  std::unique_ptr<Queue> make_queue(std::optional<void*> stream) override {
    return make_cuda_queue(cuda_, memory_, streams_, stream, uses_pdl(target_));
  }
  void wait() override { cuda_->call("finish work on the GPU", cuda_->cuCtxSynchronize); }

  [[nodiscard]] ArraySize measure_array(Address array) const override {
    return measure_cuda_array(*cuda_, array);
  }
  Allocation import_memory(const SharedHandle& handle, int64_t bytes) override {
    return import_cuda_memory(*cuda_, handle, bytes);
  }
  std::shared_ptr<Semaphore> import_semaphore(const SharedHandle& handle) override {
    return std::make_shared<CudaSemaphore>(cuda_, handle);
  }

 private:
  std::shared_ptr<const CudaContext> cuda_;
  std::shared_ptr<CudaMemory> memory_;
  CudaStreams streams_;
  Target target_;
  std::shared_ptr<jit::Nvrtc> compiler_;
  CudaModules modules_{cuda_};
};

template <class Number>
std::optional<Number> number_after(std::string_view prefix, const std::string& name, int base) {
  if (!name.starts_with(prefix)) return std::nullopt;
  Number number = 0;
  const char* end = name.data() + name.size();
  const auto [stop, error] = std::from_chars(name.data() + prefix.size(), end, number, base);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

}  // namespace

std::optional<int> find_ordinal(const std::string& name) {
  if (name == "cuda") return std::nullopt;
  if (const auto luid = number_after<uint64_t>("luid:", name, 16))
    return CudaDriver().ordinal_of(*luid);
  const std::optional<int> ordinal = number_after<int>("cuda:", name, 10);
  check(ordinal >= 0, "unknown device '{}': name auto, cpu, cuda, cuda:N or luid:HEX", name);
  return ordinal;
}

std::unique_ptr<Device> open_cuda(std::optional<int> ordinal, const DeviceOptions& options) {
  return std::make_unique<CudaDevice>(ordinal, options);
}

GpuFacts find_gpu(std::optional<int> ordinal) {
  const CudaDriver driver;
  const CUdevice device = driver.gpu(ordinal);
  size_t bytes = 0;
  driver.verify(driver.cuDeviceTotalMem(&bytes, device), "ask about the GPU");
  return {driver.version(), driver.architecture(device), static_cast<int64_t>(bytes),
          name_of(driver, device)};
}

CudaInstallation find_cuda() {
  const CudaDriver driver;
  return {driver.version(), driver.gpu_count()};
}

}  // namespace ingot::runtime
