// What the tests of the public API share.
#pragma once

#include <gtest/gtest.h>

#include "ingot/ingot.hpp"

namespace ingot::tests {

using Floats = std::vector<float>;

/// y = Relu(x · w) · w, where x is [rows, kWidth] and w is `gain` times the identity.
constexpr int64_t kWidth = 32;
Builder amplifier(float gain);
Floats identity(float gain);

/// Runs an amplifier on rows of ones. Gives what every element of y is, or NaN if they differ.
float amplify(Context& context, int64_t rows);

/// A value of a report, as JSON.
std::string fact(const std::string& report, const std::string& key);

/// Polls for a minute at most.
bool eventually(const std::function<bool()>& holds);

/// On "cpu", and on "gpu" if there is one.
class App : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  /// With these others, and no cache unless they name one.
  static Options options(const Options& others = {});
  static Model load(const Builder& builder) { return Runtime(options()).load(builder.build()); }
};

#define INGOT_IN_APPS(Suite)                                         \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::Values("cpu", "gpu"), \
                           [](const auto& x) { return x.param; })

}  // namespace ingot::tests
