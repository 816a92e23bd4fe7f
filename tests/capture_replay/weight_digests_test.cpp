#include "capture_replay/weight_digests.h"

#include <gtest/gtest.h>

namespace ingot::capture {
namespace {

class RememberedDigests : public testing::Test {
 protected:
  /// Each has an owner of its own, and lies where the last one did.
  SharedBytes weight_of(uint8_t value) {
    std::ranges::fill(memory, std::byte{value});
    return {memory, std::make_shared<int>()};
  }

  std::vector<std::byte> memory = std::vector<std::byte>(2 * kLargeWeightBytes);
  WeightDigests digests;
};

TEST_F(RememberedDigests, ReadALivingWeightOnce) {
  const SharedBytes weight = weight_of(1);
  const Digest first = digest_of(memory);
  EXPECT_EQ(digests.of(weight), first);
  memory[0] = std::byte{2};
  EXPECT_EQ(digests.of(weight), first);
}

TEST_F(RememberedDigests, TellAPartFromTheWhole) {
  const SharedBytes whole = weight_of(1);
  const SharedBytes part = whole.slice(0, kLargeWeightBytes);
  EXPECT_EQ(digests.of(whole), digest_of(whole.bytes));
  EXPECT_EQ(digests.of(part), digest_of(part.bytes));
}

TEST_F(RememberedDigests, ForgetAWeightThatIsGoneOrWasOnlyLent) {
  for (uint8_t value = 0; value < 6; ++value) {
    SharedBytes weight = weight_of(value);
    if (value >= 3) weight.owner = nullptr;
    EXPECT_EQ(digests.of(weight), digest_of(memory));
  }
}

}  // namespace
}  // namespace ingot::capture
