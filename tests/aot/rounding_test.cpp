#include "ir/engine/weights.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "support/wildcard.h"

namespace ingot::tests {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

Tensor singles(const std::vector<Scalar>& values) {
  return Tensor::of(DType::Float32, {std::ssize(values)}, values);
}

TEST(Rounding, AgreesWithTheDefinitionAroundEveryTie) {
  for (const auto& [type, dropped] : {std::pair(DType::Float16, 13), {DType::BFloat16, 16}}) {
    std::vector<Scalar> values;
    for (uint64_t tie = 0; tie <= UINT32_MAX; tie += uint64_t{1} << (dropped - 1)) {
      for (const uint64_t bits : {tie - 1, tie, tie + 1})
        values.emplace_back(double{std::bit_cast<float>(static_cast<uint32_t>(bits))});
    }
    const Tensor expected = Tensor::of(type, {std::ssize(values)}, values);
    EXPECT_TRUE(
        std::ranges::equal(ir::rounded(singles(values), type).data.bytes, expected.data.bytes));
  }
}

TEST(Rounding, KnowsWhichWeightsFit) {
  EXPECT_TRUE(ir::fits(singles({0.0, 0.0}), DType::Float16));
  EXPECT_TRUE(ir::fits(singles({1e-30, -65504.0, double{INFINITY}}), DType::Float16));
  EXPECT_FALSE(ir::fits(singles({1.0, -65520.0}), DType::Float16));
  EXPECT_FALSE(ir::fits(singles({1e-6, 2e-6}), DType::Float16));
  EXPECT_TRUE(ir::fits(singles({1e-6, 1e30}), DType::BFloat16));
  EXPECT_FALSE(ir::fits(singles({3.4e38}), DType::BFloat16));
}

TEST(Wildcard, StandsForAnyText) {
  for (const char* pattern : {"a/b/c", "*", "a*", "*c", "a*b*c", "**/*/*", "a/b/c*"})
    EXPECT_TRUE(matches_wildcard(pattern, "a/b/c")) << pattern;
  for (const char* pattern : {"", "a", "b*", "*b", "a/b*b/c", "*/*/*/*"})
    EXPECT_FALSE(matches_wildcard(pattern, "a/b/c")) << pattern;
}

}  // namespace
}  // namespace ingot::tests
