#include "runtime/device/device.h"

#include "runtime/device/cpu/cpu.h"
#include "runtime/device/cuda/cuda.h"
#include "support/error.h"
#include "support/log.h"
#include "support/progress.h"

namespace ingot::runtime {

namespace {

[[noreturn]] void needs_gpu(std::string_view what) {
  fail(Fault::Unsupported, "{} needs a runtime on a GPU: on the CPU, use plain memory", what);
}

struct FinishedTransfer : Transfer {
  Bytes finish() override { return bytes; }
  std::vector<std::byte> bytes;
};

}  // namespace

std::unique_ptr<Transfer> Queue::start_download(Address from, int64_t bytes) {
  auto transfer = std::make_unique<FinishedTransfer>();
  transfer->bytes.resize(bytes);
  download(transfer->bytes, from);
  return transfer;
}

void steer_from_host(const std::function<void(std::span<std::byte> to, Address from)>& download,
                     Address decision, bool repeats, const std::function<void()>& body) {
  std::optional<Stage> stage;
  if (repeats) stage.emplace("run");
  do {
    int64_t goes_in = 0;
    download(std::as_writable_bytes(std::span(&goes_in, 1)), decision);
    if (goes_in == 0) return;
    Stage::poll();
    body();
  } while (repeats);
}

void steer_from_host(Queue& queue, Address decision, bool repeats,
                     const std::function<void()>& body) {
  steer_from_host(std::bind_front(&Queue::download, &queue), decision, repeats, body);
}

void Queue::await(const std::shared_ptr<Semaphore>& /*semaphore*/, uint64_t /*value*/) {
  needs_gpu("a semaphore");
}
void Queue::signal(const std::shared_ptr<Semaphore>& /*semaphore*/, uint64_t /*value*/) {
  needs_gpu("a semaphore");
}

ArraySize Device::measure_array(Address /*array*/) const { needs_gpu("a CUDA array"); }
Allocation Device::import_memory(const SharedHandle& /*handle*/, int64_t /*bytes*/) {
  needs_gpu("importing memory");
}
std::shared_ptr<Semaphore> Device::import_semaphore(const SharedHandle& /*handle*/) {
  needs_gpu("a semaphore");
}

codegen::Target DeviceOptions::applied_to(codegen::Target gpu) const {
  constexpr int64_t kLeastSharedBytes = 48 << 10;
  check(shared_bytes >= kLeastSharedBytes,
        "kernels need at least 48K of shared memory, not {} bytes", shared_bytes);
  gpu.allow_tf32 = allow_tf32;
  gpu.allow_fp16_sums = allow_fp16_sums;
  gpu.rounds_activations = rounds_activations;
  gpu.longest_kernel_ms = longest_kernel_ms;
  if (processors != 0) gpu.processors = std::min<int64_t>(gpu.processors, processors);
  gpu.shared_bytes = std::min(gpu.shared_bytes, shared_bytes);
  return gpu;
}

std::unique_ptr<Device> open_device(const DeviceOptions& options) {
  if (!options.target.empty()) codegen::Target::parse(options.target);
  if (options.name == "cpu") {
    check(options.target.empty(), "the target {} is a GPU's, but the device is the CPU",
          options.target);
    return open_cpu(options.threads);
  }
  if (options.name != "auto") return open_cuda(find_ordinal(options.name), options);
  try {
    return open_cuda(std::nullopt, options);
  } catch (const Error& no_gpu) {
    if (!is_of_device(no_gpu.fault()) || !options.target.empty()) throw;
    log(LogLevel::Info, "running on the CPU: {}", no_gpu.what());
    try {
      return open_cpu(options.threads);
    } catch (const Error& no_cpu) {
      fail(no_gpu.fault(), "there is no device to run on: {}; and {}", no_gpu.what(),
           no_cpu.what());
    }
  }
}

Devices open_devices(DeviceOptions options) {
  constexpr size_t kMostDevices = 16;
  const std::vector<std::string> names = split(options.name, ',');
  check(names.size() <= kMostDevices, "an engine is divided among at most {} devices",
        kMostDevices);
  const auto is_cpu = [](const std::string& name) { return name == "cpu"; };
  check(names.size() == 1 || std::ranges::all_of(names, is_cpu) ||
            (std::ranges::none_of(names, is_cpu) && !contains(names, "auto")),
        "the devices '{}' cannot share an engine: name each GPU, as in cuda:0,cuda:1",
        options.name);
  Devices devices;
  for (const std::string& name : names) {
    options.name = name;
    devices.push_back(open_device(options));
  }
  return devices;
}

}  // namespace ingot::runtime
