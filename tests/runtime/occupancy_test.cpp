#include "runtime/device/cuda/occupancy.h"

#include <gtest/gtest.h>

namespace ingot::tests {
namespace {

using codegen::Target;
using runtime::Occupancy;

TEST(Occupancy, AdmitsJustEachSmsShareOfTiles) {
  constexpr int64_t kResidents = 8;
  for (const char* card : {"h100", "rtx5060"}) {
    const Target target = Target::parse(card);
    const Occupancy occupancy(kResidents, 9000, target);
    for (int64_t share = 2; share < kResidents; ++share) {
      const int64_t bytes = occupancy.hints_for(share * target.processors - 3).shared_bytes;
      const int64_t taken = (bytes + 1024 + 127) / 128 * 128;
      EXPECT_EQ(target.sm_shared_bytes / taken, share) << card;
      EXPECT_LE(bytes, occupancy.most_shared_bytes()) << card;
    }
    for (const int64_t share : {int64_t{1}, kResidents, 3 * kResidents})
      EXPECT_EQ(occupancy.hints_for(share * target.processors).shared_bytes, 9000) << card;
  }
}

TEST(Occupancy, KeepsToTheCapOnSharedMemory) {
  Target target = Target::parse("h100");
  target.shared_bytes = 48 << 10;
  EXPECT_EQ(Occupancy(6, 30'000, target).most_shared_bytes(), target.shared_bytes);
}

TEST(Occupancy, LeavesACardWithoutPdlAlone) {
  const runtime::LaunchHints hints = Occupancy(8, 9000, Target::parse("rtx4060")).hints_for(48);
  EXPECT_EQ(hints.shared_bytes, 9000);
  EXPECT_FALSE(hints.starts_early || hints.takes_carveout);
}

}  // namespace
}  // namespace ingot::tests
