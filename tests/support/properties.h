// RapidCheck with a fixed seed, so that CI repeats. INGOT_TEST_SEED picks another.
#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <sstream>

#include "support/os.h"

namespace ingot::tests {

template <class Property>
void check_property(int trials, const Property& property) {
  rc::detail::TestParams parameters;
  parameters.seed = std::stoull(os::environment("INGOT_TEST_SEED").value_or("1"));
  parameters.maxSuccess = trials;
  const auto result = rc::detail::checkTestable(property, rc::detail::TestMetadata(), parameters);
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  EXPECT_TRUE(result.template is<rc::detail::SuccessResult>()) << message.str();
}

/// From `low` to `high`, inclusive. It shrinks toward `low`.
inline int64_t pick(int64_t low, int64_t high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
}

template <class T>
T pick_from(const std::vector<T>& choices) {
  return choices[pick(0, std::ssize(choices) - 1)];
}

}  // namespace ingot::tests
