#include "codegen/target.h"

#include "support/error.h"
#include "tests/support/errors.h"

namespace ingot::tests {
namespace {

using codegen::Feature;
using codegen::Target;

TEST(Targets, KeepTheirNames) {
  for (const char* name : {"sm_75", "sm_86", "sm_87", "sm_90a", "sm_120", "sm_120a", "sm_130"})
    EXPECT_EQ(to_string(Target::parse(name).portable()), name);
  EXPECT_EQ(to_string(Target::parse("sm_90")), "sm_90a");
}

TEST(Targets, HaveTmaWithoutWgmma) {
  for (const char* name : {"sm_100", "sm_120", "sm_120a", "sm_130"})
    EXPECT_TRUE(Target::parse(name).has(Feature::Tma) && !Target::parse(name).has(Feature::Wgmma));
  EXPECT_TRUE(Target::parse("sm_120a").has(Feature::BlockScaledMma));
  EXPECT_FALSE(Target::parse("sm_120").has(Feature::BlockScaledMma));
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
