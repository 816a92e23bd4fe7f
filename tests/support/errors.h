#pragma once

#include <gtest/gtest.h>

namespace ingot::tests {

template <class Failure, class Action>
testing::AssertionResult fails_saying(const std::string& words, const Action& action) {
  try {
    action();
  } catch (const Failure& error) {
    return testing::AssertionResult(std::string(error.what()).find(words) != std::string::npos)
           << error.what();
  }
  return testing::AssertionFailure() << "it did not fail";
}

}  // namespace ingot::tests
