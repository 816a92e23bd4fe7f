#include "tests/support/devices.h"

#include "support/error.h"
#include "support/os.h"
#include "tests/emulator/device.h"

namespace ingot::tests {

std::unique_ptr<runtime::Device> open_device(const std::string& device,
                                             runtime::DeviceOptions options) {
  options.name = device.starts_with("gpu") ? "cuda" : device;
  if (device == kGpuWithoutWgmma) return runtime::open_device(options);
  options.target = device.find('_') == std::string::npos ? "" : device.substr(device.find('_') + 1);
  if (!device.starts_with("emulated")) return runtime::open_device(options);
  return emulator::open(options.applied_to(codegen::Target::parse(options.target)));
}

std::string test_cache() { return os::environment("INGOT_TEST_CACHE").value_or(""); }

std::vector<std::string> all_devices() {
  return {"cpu", "emulated_sm_75", "emulated_sm_86", "emulated_sm_90", "emulated_sm_120",
          "gpu", "gpu_sm_75",      "gpu_sm_86",      kGpuWithoutWgmma};
}

std::shared_ptr<runtime::Runtime> find_runtime(const std::string& device,
                                               runtime::DeviceOptions options,
                                               std::string& reason) {
  static std::map<runtime::DeviceOptions, std::shared_ptr<runtime::Runtime>> runtimes;
  options.name = device;
  auto& found = runtimes[options];
  try {
    if (found) return found;
    found = std::make_shared<runtime::Runtime>(open_device(device, options),
                                               runtime::RuntimeOptions{{test_cache()}});
    if (device == kGpuWithoutWgmma)
      found->judge_once(set_of(codegen::Feature::Wgmma), std::identity());
  } catch (const Error& error) {
    // The CPU module is part of the build, so it is never excused.
    if (!is_of_device(error.fault()) || !device.starts_with("gpu")) throw;
    reason = error.what();
  }
  return found;
}

void OnDevice::SetUp() {
  std::string reason;
  if (!find_runtime(GetParam(), {}, reason)) GTEST_SKIP() << reason;
}

std::shared_ptr<runtime::Runtime> OnDevice::runtime(const runtime::DeviceOptions& options) {
  std::string reason;
  return find_runtime(GetParam(), options, reason);
}

}  // namespace ingot::tests
