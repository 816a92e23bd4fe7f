#include "runtime/cpu_device.h"

#include "jit/cpu_compiler.h"
#include "runtime/host_queue.h"
#include "support/error.h"
#include "support/os.h"
#include "support/thread_pool.h"

namespace ingot::runtime {
namespace {

struct CpuFunction : Function {
  explicit CpuFunction(jit::CpuCompiler::Linked code) : linked(std::move(code)) {}
  jit::CpuCompiler::Linked linked;
};

class CpuDevice : public Device {
 public:
  explicit CpuDevice(int threads) : target_(compiler_->target()), pool_(threads) {}

  [[nodiscard]] std::string name() const override { return "cpu"; }
  [[nodiscard]] std::string description() const override {
    return text("{} threads, {}-bit vectors", pool_.size(), 8 * target_.vector_bytes);
  }
  [[nodiscard]] const codegen::Target& target() const override { return target_; }
  [[nodiscard]] std::shared_ptr<const jit::Compiler> compiler() const override { return compiler_; }
  [[nodiscard]] bool reads_host_memory() const override { return true; }
  [[nodiscard]] int64_t free_bytes() const override { return os::free_memory(); }

  std::unique_ptr<Function> load(const codegen::Program& program,
                                 const std::string& binary) override {
    return std::make_unique<CpuFunction>(compiler_->link(binary, program.entry));
  }
  Allocation allocate(int64_t bytes) override { return host_memory(bytes); }
  std::unique_ptr<Queue> make_queue(std::optional<void*> stream) override {
    check(!stream, "the CPU device takes no CUDA stream");
    return std::make_unique<HostQueue>([this](const Launch& launch) { run(launch); });
  }

 private:
  /// Several shares for each thread even out those that are slow or interrupted.
  static constexpr int64_t kSharesPerThread = 8;

  void run(const Launch& launch) {
    if (const auto* plugin = dynamic_cast<const HostFunction*>(launch.function))
      return plugin->run(launch);
    auto* entry = static_cast<const CpuFunction*>(launch.function)->linked.entry;
    const int64_t shares = std::min(launch.blocks, kSharesPerThread * pool_.size());
    pool_.for_each(shares, [&](int64_t share) {
      entry(launch.arguments.data(), launch.blocks * share / shares,
            launch.blocks * (share + 1) / shares);
    });
  }

  std::shared_ptr<jit::CpuCompiler> compiler_ = std::make_shared<jit::CpuCompiler>();
  codegen::Target target_;
  ThreadPool pool_;
};

}  // namespace

std::unique_ptr<Device> open_cpu(int threads) {
  return std::make_unique<CpuDevice>(threads > 0 ? threads : os::processor_count());
}

}  // namespace ingot::runtime
