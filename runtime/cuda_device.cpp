#include "runtime/cuda_device.h"

#include <array>

#include "jit/nvrtc.h"
#include "runtime/cuda_queue.h"
#include "support/error.h"

namespace ingot::runtime {
namespace {

using codegen::Target;

int architecture_of(const CudaContext& cuda) {
  return 10 * cuda.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         cuda.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

/// The instructions and limits that were asked for, with this GPU's size and speed.
Target choose_target(const CudaContext& cuda, const DeviceOptions& options) {
  Target target = Target::gpu(architecture_of(cuda));
  target.allow_tf32 = options.allow_tf32;
  target.allow_fp16_sums = options.allow_fp16_sums;
  target.processors = options.processors != 0
                          ? options.processors
                          : cuda.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  target.shared_bytes = cuda.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  target.clock_hz = 1e3 * cuda.attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
  // Two transfers a clock, in kHz, over a bus in bits.
  target.bytes_per_clock = 250.0 * cuda.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                           cuda.attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) /
                           target.clock_hz;
  if (options.target.empty()) return target;
  const Target wanted = Target::parse(options.target);
  if (wanted.architecture > target.architecture ||
      (wanted.has_warpgroups() && !target.has_warpgroups())) {
    fail(Fault::Device,
         "kernels for {} do not run on this GPU, which is {}: name that or an older target", wanted,
         target);
  }
  target.architecture = wanted.architecture;
  target.shared_bytes = std::min(target.shared_bytes, wanted.shared_bytes);
  return target;
}

class CudaDevice : public Device {
 public:
  CudaDevice(int ordinal, const DeviceOptions& options)
      : ordinal_(ordinal),
        cuda_(std::make_shared<CudaContext>(ordinal)),
        target_(choose_target(*cuda_, options)),
        compiler_(target_,
                  {target_.architecture != architecture_of(*cuda_), cuda_->version() / 1000}) {}

  [[nodiscard]] std::string name() const override { return text("cuda:{}", ordinal_); }
  [[nodiscard]] std::string description() const override {
    std::array<char, 256> model{};
    cuda_->verify(cuda_->cuDeviceGetName(model.data(), model.size() - 1, cuda_->device()),
                  "name the GPU");
    return text("{}, {} SMs", model.data(), target_.processors);
  }
  [[nodiscard]] const Target& target() const override { return target_; }
  [[nodiscard]] const jit::Compiler& compiler() const override { return compiler_; }
  [[nodiscard]] bool reads_host_memory() const override { return false; }

  std::unique_ptr<Function> load(const codegen::Program& program,
                                 const std::string& binary) override {
    auto function = std::make_unique<CudaFunction>();
    CUmodule module = nullptr;
    cuda_->call("load a kernel", cuda_->cuModuleLoadData, &module, binary.c_str());
    function->module = cuda_->own(module, cuda_->cuModuleUnload);
    function->threads = program.threads;
    function->shared_bytes = program.shared_bytes;
    cuda_->call("find a kernel", cuda_->cuModuleGetFunction, &function->handle, module,
                program.entry.c_str());
    cuda_->call("reserve shared memory", cuda_->cuFuncSetAttribute, function->handle,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                static_cast<int>(program.shared_bytes));
    return function;
  }

  Allocation allocate(int64_t bytes) override {
    if (bytes == 0) return {};
    CUdeviceptr start = 0;
    cuda_->call(text("allocate {} MB", bytes >> 20).c_str(), cuda_->cuMemAlloc, &start, bytes);
    const auto free = [cuda = cuda_, start](const void*) { cuda->attempt(cuda->cuMemFree, start); };
    return {start, bytes, {pointer_to(start), free}};
  }

  std::unique_ptr<Queue> make_queue(std::optional<void*> stream) override {
    return make_cuda_queue(cuda_, stream, target_.has_dependent_launch());
  }

 private:
  int ordinal_;
  std::shared_ptr<const CudaContext> cuda_;
  Target target_;
  jit::Nvrtc compiler_;
};

}  // namespace

std::unique_ptr<Device> open_cuda(int ordinal, const DeviceOptions& options) {
  return std::make_unique<CudaDevice>(ordinal, options);
}

CudaInstallation find_cuda() {
  const CudaDriver driver;
  CudaInstallation installation{driver.version()};
  driver.verify(driver.cuDeviceGetCount(&installation.gpus), "count GPUs");
  return installation;
}

}  // namespace ingot::runtime
