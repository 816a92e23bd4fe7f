#include "tests/api/app.h"
#include "tests/support/errors.h"

namespace ingot::tests {
namespace {

class AnyShape : public App {
 protected:
  static bool is_specialized(Context& context, int64_t rows) {
    EXPECT_EQ(amplify(context, rows), 9);
    return fact(context.describe(), "specialized") == "true";
  }
};

TEST_P(AnyShape, RunsAtOnceAndIsSpecializedLater) {
  Context context(load(amplifier(3)));
  const std::string compiled = fact(context.describe(), "kernels_compiled");
  for (int64_t rows = 1; rows < 50; ++rows) EXPECT_FALSE(is_specialized(context, rows));
  EXPECT_EQ(fact(context.describe(), "kernels_compiled"), compiled) << "no shape came twice";
  EXPECT_TRUE(eventually([&] { return is_specialized(context, 5); }));
  EXPECT_FALSE(is_specialized(context, 6));
}

TEST_P(AnyShape, IsSpecializedFirstOrNever) {
  Context context(load(amplifier(3)));
  context.configure({{"specialize", "eager"}});
  EXPECT_TRUE(is_specialized(context, 5));
  context.configure({{"specialize", "none"}});
  EXPECT_FALSE(is_specialized(context, 5));
  EXPECT_TRUE(fails_saying<Exception>("lazy, eager or none",
                                      [&] { context.configure({{"specialize", "soon"}}); }));
}

TEST_P(AnyShape, CanBePrepared) {
  Model model = load(amplifier(3));
  const Shapes shapes{{"x", {7, kWidth}}};
  EXPECT_FALSE(model.prepare(shapes));
  EXPECT_TRUE(eventually([&] { return model.prepare(shapes); }));
  Context context(model);
  EXPECT_TRUE(is_specialized(context, 7));
  EXPECT_TRUE(fails_saying<Exception>("must have the shape", [&] { model.prepare({{"x", {7}}}); }));
}

TEST_P(AnyShape, KeepsTheKernelsThatArePinned) {
  Model model = load(amplifier(3));
  Context context(model);
  context.configure({{"pin_kernels", "true"}});
  EXPECT_FALSE(is_specialized(context, 7));
  EXPECT_TRUE(eventually([&] { return model.prepare({{"x", {7, kWidth}}}); }));
  for (int64_t rows = 8; rows < 50; ++rows) is_specialized(context, rows);
  EXPECT_FALSE(is_specialized(context, 7));
  context.configure({{"pin_kernels", "false"}});
  EXPECT_TRUE(is_specialized(context, 7));
}

TEST_P(AnyShape, PicksAProfileOrDoesWithout) {
  const Engine built =
      amplifier(3).build({{"profile", "x=1x32:4x32:8x32"}, {"profile", "x=9x32:16x32:900x32"}});
  Context context(Runtime(options()).load(Engine::from_memory(built.to_memory().bytes())));
  const auto profile_for = [&](int64_t rows) {
    EXPECT_EQ(amplify(context, rows), 9);
    return fact(context.describe(), "profile");
  };
  EXPECT_EQ(profile_for(2), "0");
  EXPECT_EQ(profile_for(10), "1");
  EXPECT_GE(std::stol(fact(context.describe(), "device_bytes")), 900 * kWidth * 4)
      << "scratch for the most";
  EXPECT_EQ(profile_for(1000), "null");
  context.configure({{"profile", "0"}});
  EXPECT_EQ(profile_for(10), "0");
  EXPECT_TRUE(
      fails_saying<Exception>("the engine has 2", [&] { context.configure({{"profile", "2"}}); }));
  EXPECT_TRUE(fails_saying<Exception>(
      "in that order", [] { return amplifier(3).build({{"profile", "x=4x32:1x32:8x32"}}); }));
}

TEST_P(AnyShape, SaysWhyItHadNoGraph) {
  Context context(load(amplifier(3)));
  const auto why_no_graph = [&] {
    amplify(context, 4);
    return fact(context.describe(), "why_no_graph");
  };
  if (GetParam() == "cpu") {
    EXPECT_EQ(why_no_graph(), "\"the device is the CPU\"");
    return;
  }
  EXPECT_EQ(why_no_graph(), "\"a shape gets its graph when it comes again\"");
  EXPECT_EQ(why_no_graph(), "null");
  context.configure({{"graphs", "false"}});
  EXPECT_EQ(why_no_graph(), "\"graphs are turned off\"");
}

INGOT_IN_APPS(AnyShape);

}  // namespace
}  // namespace ingot::tests
