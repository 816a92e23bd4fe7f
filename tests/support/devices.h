// The devices that one test case runs on.
#pragma once

#include <gtest/gtest.h>

#include "runtime/kernels/runtime.h"

namespace ingot::tests {

/// On an H100, this runs the kernels of an RTX 50 that TMA feeds.
constexpr const char* kGpuWithoutWgmma = "gpu_without_wgmma";

/// "cpu", "gpu", and "gpu_" or "emulated_" with a target, such as "emulated_sm_86".
std::vector<std::string> all_devices();

std::unique_ptr<runtime::Device> open_device(const std::string& device,
                                             runtime::DeviceOptions options);
/// The file that keeps kernels from one run of the tests to the next, if any does.
std::string test_cache();

/// One for each name and setting, for the whole program. Null, with the reason, if it is absent.
std::shared_ptr<runtime::Runtime> find_runtime(const std::string& device,
                                               runtime::DeviceOptions options, std::string& reason);

/// Skips if the device is absent.
class OnDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  [[nodiscard]] static std::shared_ptr<runtime::Runtime> runtime(
      const runtime::DeviceOptions& options = {});
};

#define INGOT_ON_DEVICES(Suite, devices)                          \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::ValuesIn(devices), \
                           [](const auto& x) { return x.param; })

}  // namespace ingot::tests
