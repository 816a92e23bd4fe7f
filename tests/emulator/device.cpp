#include "tests/emulator/device.h"

#include <atomic>
#include <cstring>
#include <map>
#include <mutex>
#include <set>

#include "codegen/cuda/families.h"
#include "runtime/device/cpu/cpu.h"
#include "support/error.h"
#include "support/os.h"
#include "tests/emulator/block.h"
#include "tests/support/files.h"

namespace ingot::emulator {
namespace {

using codegen::cuda::Header;
using runtime::Address;

constexpr auto kOwnHeaders = std::to_array<Header>({
#include "tests/emulator_headers.inc"
});

/// Compiles a kernel into a shared library.
class HostCompiler : public jit::Compiler {
 public:
  explicit HostCompiler(const codegen::Target& target)
      : macros_(join(feature_macros(target), " ")) {
    Hasher hasher;
    hasher.add(macros_);
    for (const std::span<const Header> headers :
         {codegen::cuda::headers(), std::span<const Header>(kOwnHeaders)}) {
      for (const Header& header : headers) {
        folder_.write(header.name, header.text);
        hasher.add(header.text);
      }
    }
    settings_ = hasher.digest();
  }

  [[nodiscard]] Digest settings() const override { return settings_; }

  [[nodiscard]] runtime_cache::Entry compile(const codegen::Program& program) const override {
    const std::string file = write("cpp", fmt::format(R"({}
        extern "C" [[gnu::visibility("default")]] void run(emulator::Machine& on, const uint64* words) {{
          machine = &on;
          call({}, words);
        }})",
                                                      program.source, program.entry));
    const std::string command = fmt::format(
        "g++ -std=c++20 -O1 -w -march=native -fno-strict-aliasing -fwrapv -fvisibility=hidden "
        "-fno-exceptions -pipe -fPIC -shared "
        "-nostdlib {0} '{1}' -o '{1}.so' -lgcc",
        macros_, file);
    // NOLINTNEXTLINE(bugprone-command-processor): it is the test's own command.
    if (std::system(command.c_str()) != 0) bug("a kernel does not compile:\n{}", program.source);
    return {"kernel", program.title(), "emulator", "g++", tests::read_file(file + ".so")};
  }

  [[nodiscard]] std::string write(const std::string& extension, const std::string& contents) const {
    return folder_.write(fmt::format("{}.{}", files_.fetch_add(1), extension), contents);
  }

 private:
  std::string macros_;
  tests::TemporaryFolder folder_;
  Digest settings_;
  mutable std::atomic<int> files_ = 0;
};

/// Runs launches as far from the order given as it may: always the last launch that is ready.
class ReorderingQueue : public runtime::HostQueue {
 public:
  using HostQueue::HostQueue;

  void launch_all(const runtime::Launches& launches) override {
    const bool shares_window =
        std::ranges::any_of(launches, [](const runtime::Launch& x) { return !x.fetches.empty(); });
    HostQueue::launch_all(shares_window ? launches : reorder(launches));
  }

  std::unique_ptr<runtime::Recording> record(const runtime::Launches& launches,
                                             std::unique_ptr<runtime::Recording> spare) override {
    return HostQueue::record(reorder(launches), std::move(spare));
  }

 private:
  static runtime::Launches reorder(const runtime::Launches& launches) {
    runtime::Launches reordered;
    std::vector<bool> is_done(launches.size());
    while (reordered.size() < launches.size()) {
      int64_t next = std::ssize(launches) - 1;
      const auto is_awaited = [&](int64_t distance) {
        return distance <= next && !is_done[next - distance];
      };
      while (is_done[next] || std::ranges::any_of(launches[next].follows, is_awaited)) --next;
      is_done[next] = true;
      reordered.push_back(launches[next]);
    }
    return reordered;
  }
};

/// They are in the host's memory, which the kernels of any device can reach.
class FaultLogs {
 public:
  void add(Address start) {
    const std::scoped_lock lock(mutex_);
    starts_.insert(start);
  }
  bool hold(Address address) {
    const std::scoped_lock lock(mutex_);
    return std::ranges::any_of(
        starts_, [&](Address log) { return address - log < runtime::FaultLog::kBytes; });
  }

 private:
  std::mutex mutex_;
  std::set<Address> starts_;
};

FaultLogs& fault_logs() {
  static FaultLogs all;
  return all;
}

class Emulator : public runtime::Device {
 public:
  Emulator(const codegen::Target& target, Instruction broken)
      : target_(target), broken_(broken), compiler_(std::make_shared<HostCompiler>(target)) {}

  [[nodiscard]] std::string name() const override { return "emulator"; }
  [[nodiscard]] std::string description() const override {
    return fmt::format("{} SMs, fault {}", target_.processors, static_cast<int>(broken_));
  }
  [[nodiscard]] const codegen::Target& target() const override { return target_; }
  [[nodiscard]] std::shared_ptr<const jit::Compiler> compiler() const override { return compiler_; }
  [[nodiscard]] bool reads_host_memory() const override { return false; }
  [[nodiscard]] int64_t free_bytes() const override { return os::free_memory(); }

  std::unique_ptr<runtime::Function> load(const codegen::Program& program,
                                          const std::string& binary) override {
    if (program.shared_bytes > target_.shared_bytes || program.threads > 1024)
      bug("{} is too large", program.tactic);
    std::string reason;
    const std::optional<os::Library> library =
        os::Library::open(compiler_->write("so", binary), &reason);
    if (!library) fail(Fault::Device, "{}", reason);
    auto kernel = std::make_unique<Kernel>();
    kernel->entry = library->function<Entry>("run");
    kernel->threads = program.threads;
    kernel->shared_bytes = program.shared_bytes;
    kernel->broken = broken_;
    return kernel;
  }

  runtime::Allocation allocate(int64_t bytes) override {
    const runtime::Allocation memory = runtime::host_memory(bytes);
    std::memset(runtime::pointer_to(memory.address), -1, bytes);
    ends_[memory.address] = memory.address + bytes;
    return {memory.address, bytes, {memory.owner.get(), [this, memory](const void*) {
                                      ends_.erase(memory.address);
                                    }}};
  }

  std::unique_ptr<runtime::Queue> make_queue(std::optional<void*> /*stream*/) override {
    auto queue = std::make_unique<ReorderingQueue>([this](const runtime::Launch& launch) {
      run(launch, [&](Address start, int64_t bytes) {
        const auto after = ends_.upper_bound(start);
        return (after != ends_.begin() && start + bytes <= std::prev(after)->second) ||
               fault_logs().hold(start);
      });
    });
    fault_logs().add(queue->faults().memory().address);
    return queue;
  }

 private:
  codegen::Target target_;
  Instruction broken_;
  std::shared_ptr<HostCompiler> compiler_;
  std::map<Address, Address> ends_;
};

}  // namespace

std::unique_ptr<runtime::Device> open(const codegen::Target& target, Instruction broken) {
  return std::make_unique<Emulator>(target, broken);
}

}  // namespace ingot::emulator
