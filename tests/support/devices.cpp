#include "tests/support/devices.h"

#include "support/error.h"
#include "support/os.h"
#include "tests/emulator/device.h"

namespace ingot::tests {
namespace {

std::unique_ptr<runtime::Device> open(const std::string& device, bool allow_tf32) {
  const std::string target = device.substr(std::min(device.find("sm_"), device.size()));
  if (!device.starts_with("emulated"))
    return runtime::open_device({device == "cpu" ? "cpu" : "cuda", target, allow_tf32});
  codegen::Target emulated = codegen::Target::parse(target);
  emulated.allow_tf32 = allow_tf32;
  return emulator::open(emulated);
}

}  // namespace

std::vector<std::string> all_devices() {
  return {"cpu", "emulated_sm_75", "emulated_sm_86", "emulated_sm_90", "emulated_sm_120",
          "gpu", "gpu_sm_75",      "gpu_sm_86"};
}

std::shared_ptr<runtime::Runtime> find_runtime(const std::string& device, bool allow_tf32,
                                               std::string& reason) {
  static std::map<std::pair<std::string, bool>, std::shared_ptr<runtime::Runtime>> runtimes;
  auto& found = runtimes[{device, allow_tf32}];
  try {
    if (!found)
      found = std::make_shared<runtime::Runtime>(open(device, allow_tf32),
                                                 os::environment("INGOT_TEST_CACHE").value_or(""));
  } catch (const Error& error) {
    // The CPU module is part of the build, so it is never excused.
    if (error.fault() != Fault::Device || !device.starts_with("gpu")) throw;
    reason = error.what();
  }
  return found;
}

void OnDevice::SetUp() {
  std::string reason;
  if (!find_runtime(GetParam(), true, reason)) GTEST_SKIP() << reason;
}

std::shared_ptr<runtime::Runtime> OnDevice::runtime(bool allow_tf32) {
  std::string reason;
  return find_runtime(GetParam(), allow_tf32, reason);
}

}  // namespace ingot::tests
