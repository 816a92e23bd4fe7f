#include <chrono>
#include <new>

#include "jit/compile/cpu_compiler.h"
#include "jit/schedule/bind.h"
#include "runtime/device/cpu/cpu.h"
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
    return fmt::format("{} threads, {}-bit vectors", pool_.size(), 8 * target_.vector_bytes);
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

struct LaunchList : Recording {
  explicit LaunchList(Launches list) : launches(std::move(list)) {}
  Launches launches;
};

std::byte* bytes_at(Address address) { return static_cast<std::byte*>(pointer_to(address)); }

}  // namespace

std::unique_ptr<Device> open_cpu(int threads) {
  return std::make_unique<CpuDevice>(threads > 0 ? threads : os::processor_count());
}

void HostQueue::upload(Address to, Bytes from) { std::ranges::copy(from, bytes_at(to)); }
void HostQueue::download(std::span<std::byte> to, Address from) {
  std::copy_n(bytes_at(from), to.size(), to.begin());
}
void HostQueue::copy(Address to, Address from, int64_t bytes) {
  std::copy_n(bytes_at(from), bytes, bytes_at(to));
}

void HostQueue::copy_rows(const Rows& to, const Rows& from, int64_t row_bytes, int64_t count) {
  for (int64_t row = 0; row < count; ++row)
    copy(to.start + row * to.pitch, from.start + row * from.pitch, row_bytes);
}

void HostQueue::zero(Address start, int64_t bytes) {
  std::fill_n(bytes_at(start), bytes, std::byte{});
}

void HostQueue::launch(const Launch& launch) {
  if (const Conditional* steered = launch.conditional.get()) {
    return steer_from_host(*this, steered->decision, steered->repeats,
                           [&] { launch_all(steered->body); });
  }
  for (const auto& [to, from, bytes] : launch.fetches) copy(to, from, bytes);
  if (const ForeignFunction* foreign = launch.foreign()) return foreign->start(launch, nullptr);
  runner_(launch);
}

std::unique_ptr<Recording> HostQueue::record(const Launches& launches,
                                             std::unique_ptr<Recording> spare) {
  if (!spare) return std::make_unique<LaunchList>(launches);
  static_cast<LaunchList&>(*spare).launches = launches;
  return spare;
}

void HostQueue::replay(const Recording& recording) {
  for (const Launch& next : static_cast<const LaunchList&>(recording).launches) launch(next);
}

double HostQueue::milliseconds(const std::function<void()>& enqueue) {
  const auto start = std::chrono::steady_clock::now();
  enqueue();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

Allocation host_memory(int64_t bytes) {
  static constexpr auto kAlignment = std::align_val_t{jit::kAlignment};
  void* start = operator new(bytes, kAlignment, std::nothrow);
  if (start == nullptr)
    fail(Fault::Memory, "out of memory for {} MB: use smaller inputs", bytes >> 20);
  return {address_of(start), bytes,
          std::shared_ptr<void>(start, [](void* p) { operator delete(p, kAlignment); })};
}

}  // namespace ingot::runtime
