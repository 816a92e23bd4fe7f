#include <cstring>
#include "ir/engine/header.h"
#include "tests/api/app.h"
#include "tests/support/errors.h"

namespace ingot::tests {
namespace {

class Refit : public App {
 protected:
  static Engine with_gain(const Engine& engine, float gain) {
    return engine.refit({{"w", {identity(gain), {kWidth, kWidth}}}});
  }
};

TEST_P(Refit, CompilesNothingAndComesBackToTheSameBits) {
  const Engine a = with_gain(amplifier(1).build(), 0.3F);
  Model model = Runtime(options()).load(a);
  Context context(model);
  context.configure({{"specialize", "eager"}});
  const float first = amplify(context, 5);
  const std::string compiled = fact(context.describe(), "kernels_compiled");
  model.refit(with_gain(a, 4));
  EXPECT_EQ(amplify(context, 5), 16);
  model.refit(a);
  EXPECT_EQ(amplify(context, 5), first);
  EXPECT_EQ(fact(context.describe(), "kernels_compiled"), compiled);
  EXPECT_EQ(fact(context.describe(), "specialized"), "true");
}

TEST_P(Refit, ListsAllThatIsWrongAndChangesNothing) {
  Model model = load(amplifier(3));
  const Floats two(2);
  const auto refit = [&] { return model.engine().refit({{"v", {two, {2}}}, {"w", {two, {2}}}}); };
  EXPECT_TRUE(fails_saying<Exception>("'v': the engine has no such weight", refit));
  EXPECT_TRUE(fails_saying<Exception>("'w': it must be [32, 32], not [2]", refit));
  Builder other = amplifier(4);
  other.output("z", other.input("more", INGOT_FLOAT32, {}));
  EXPECT_TRUE(
      fails_saying<Exception>("more than its weights", [&] { model.refit(other.build()); }));
  Context context(model);
  EXPECT_EQ(amplify(context, 2), 9);
}

TEST_P(Refit, FillsAWeightlessModelAfterItHasCompiled) {
  const Engine weightless =
      Engine::from_memory(amplifier(3).build({{"strip_weights", "true"}}).to_memory().bytes());
  Model model = Runtime(options()).load(weightless, {{"load_weights", "false"}});
  Context context(model);
  EXPECT_TRUE(fails_saying<Exception>("not loaded", [&] { amplify(context, 2); }));
  model.refit(with_gain(weightless, 2));
  EXPECT_EQ(amplify(context, 2), 4);
}

TEST_P(Refit, FillsPlaceholders) {
  Builder builder;
  const Value x = builder.input("x", INGOT_FLOAT32, {INGOT_DYNAMIC, kWidth});
  builder.output("y", builder.matmul(x, builder.placeholder("w", INGOT_FLOAT32, {kWidth, kWidth})));
  EXPECT_TRUE(fails_saying<Exception>("refit it", [&] { load(builder); }));
  Context context(Runtime(options()).load(with_gain(builder.build(), 7)));
  EXPECT_EQ(amplify(context, 2), 7);
}

TEST_P(Refit, NeedsNoOtherCacheForNoWeightEntersIt) {
  const auto cache_after = [&](float gain) {
    const Runtime runtime(options({{"cache", ":memory:"}}));
    std::ignore = runtime.load(amplifier(gain).build());
    return runtime.export_cache();
  };
  Runtime runtime(options({{"cache", ":memory:"}}));
  runtime.import_cache(cache_after(0.123F).bytes());
  Context context(runtime.load(amplifier(5).build()));
  EXPECT_EQ(amplify(context, 2), 25);
  EXPECT_EQ(fact(context.describe(), "kernels_compiled"), "0");
}

INGOT_IN_APPS(Refit);

TEST(Engines, FromALaterIngotAreKnownByTheirHeader) {
  const Array file = amplifier(3).build().to_memory();
  ir::EngineHeader header;
  std::memcpy(&header, file.data, sizeof header);
  header.version = 1000;
  header.header_checksum = header.own_checksum();
  const std::string report = validate(std::as_bytes(std::span(&header, 1)), {{"device", "cpu"}});
  EXPECT_EQ(fact(report, "kind"), "\"version\"");
  EXPECT_NE(report.find("\"damage\""), std::string::npos) << "the rest is missing";
}

TEST(Engines, BuildFromAModelInMemory) {
  // ir_version 8; opset 13; y = Neg(x), both float32 [1].
  const std::string type = "\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x01";
  const std::string model =
      "\x08\x08\x42\x02\x10\x0d\x3a\x2f\x0a\x0b\x0a\x01x\x12\x01y\x22\x03Neg\x5a\x0f\x0a\x01x" +
      type + "\x62\x0f\x0a\x01y" + type;
  const Engine engine = Builder::from_onnx_memory(std::as_bytes(std::span(model))).build();
  Context context(
      Runtime({{"cache", ""}}).load(engine.refit_from_memory(std::as_bytes(std::span(model)))));
  context.set_input("x", {Floats{3}, {1}});
  context.run();
  EXPECT_EQ(context.output("y").to_vector<float>(), Floats{-3});
}

}  // namespace
}  // namespace ingot::tests
