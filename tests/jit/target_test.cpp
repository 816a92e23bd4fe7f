#include "codegen/target.h"

#include "support/error.h"
#include "tests/support/errors.h"

namespace ingot::tests {
namespace {

using codegen::Feature;
using codegen::Target;

TEST(Targets, KeepTheirNames) {
  for (const char* name : {"sm_75", "sm_86", "sm_87", "sm_90a", "sm_120a", "sm_121a", "sm_130"})
    EXPECT_EQ(to_string(Target::parse(name).portable()), name);
  EXPECT_EQ(to_string(Target::parse("sm_90")), "sm_90a");
  EXPECT_EQ(to_string(Target::parse("sm_120")), "sm_120a");
}

TEST(Targets, MayBeCards) {
  const Target card = Target::parse("rtx4060");
  EXPECT_EQ(to_string(card), "sm_89");
  EXPECT_EQ(card.processors, 24);
  EXPECT_EQ(card.cache_bytes, 24 << 20);
  EXPECT_NEAR(card.flops_per_clock * 24 * card.clock_hz, 30e12, 1e12);
  EXPECT_EQ(card.portable(), Target::parse("sm_89"));
  EXPECT_TRUE(fails_saying<Error>("rtx5090", [] { return Target::parse("rtx9999"); }));
}

TEST(Targets, SumInFloat16OnGeForceAlone) {
  EXPECT_TRUE(Target::gpu(89, "NVIDIA GeForce RTX 4060 Laptop GPU").sums_in_fp16());
  const Target workstation = Target::gpu(86, "NVIDIA RTX A6000");
  EXPECT_FALSE(workstation.sums_in_fp16());
  EXPECT_EQ(workstation.portable(), Target::parse("sm_86"));
}

TEST(Targets, HaveTmaWithoutWgmma) {
  for (const char* name : {"sm_100", "sm_120", "sm_120a", "sm_130"})
    EXPECT_TRUE(Target::parse(name).has(Feature::Tma) && !Target::parse(name).has(Feature::Wgmma));
  EXPECT_TRUE(Target::parse("sm_120a").has(Feature::BlockScaledMma));
  EXPECT_FALSE(Target::parse("sm_130").has(Feature::BlockScaledMma));
}

TEST(Targets, ThatAreSpecificRunOnNoOtherArchitecture) {
  const Target card = Target::gpu(120);
  EXPECT_EQ(to_string(card.keeping_to(Target::parse("sm_120a"))), "sm_120a");
  EXPECT_FALSE(card.keeping_to(Target::parse("sm_86")).has(Feature::Pdl));
  EXPECT_TRUE(
      fails_saying<Error>("do not run", [&] { return card.keeping_to(Target::parse("sm_90a")); }));
  EXPECT_TRUE(fails_saying<Error>(
      "do not run", [] { return Target::gpu(121).keeping_to(Target::parse("sm_120a")); }));
}

}  // namespace
}  // namespace ingot::tests
