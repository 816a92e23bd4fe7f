// The calls for apps that keep a model's state, and feed it its own results.
#include "tests/api/app.h"
#include "tests/support/errors.h"

namespace ingot::tests {
namespace {

using State = App;

TEST_P(State, ADownloadHasItsOwnInferenceThoughAnotherFollows) {
  Context context(load(amplifier(2)));
  std::vector<Download> downloads;
  for (const float x : {1.0F, 3.0F}) {
    context.set_input("x", {Floats(kWidth, x), {1, kWidth}});
    context.enqueue();
    downloads.push_back(context.download("y"));
  }
  EXPECT_EQ(downloads[1].finish().to_vector<float>(), Floats(kWidth, 12));
  EXPECT_EQ(downloads[0].finish().to_vector<float>(), Floats(kWidth, 4));
  EXPECT_EQ(context.stream() != nullptr, GetParam() == "gpu");
  EXPECT_TRUE(fails_saying<Exception>("'z'", [&] { context.download("z"); }));
}

TEST_P(State, ABufferCopiesWithinItsBounds) {
  Buffer buffer = Runtime(options()).allocate(4 * sizeof(float));
  Floats values{1, 2, 3, 4};
  buffer.write(std::as_bytes(std::span(values)));
  buffer.copy(buffer, 2 * sizeof(float), 0, 2 * sizeof(float));
  EXPECT_THROW(buffer.copy(buffer, 8, 0, 4), Exception);
  EXPECT_THROW(buffer.copy(buffer, 8, 0, 12), Exception);
  buffer.read(std::as_writable_bytes(std::span(values)));
  EXPECT_EQ(values, (Floats{1, 2, 1, 2}));
}

TEST_P(State, TheFingerprintFollowsTheWeights) {
  Model model = load(amplifier(2));
  const auto first = model.fingerprint();
  const uint64_t count = model.refit_count();
  model.refit(amplifier(3).build());
  EXPECT_NE(model.refit_count(), count);
  EXPECT_NE(model.fingerprint(), first);
  EXPECT_EQ(model.fingerprint(), load(amplifier(3)).fingerprint());
}

INGOT_IN_APPS(State);

TEST(RetainedEngine, OutlivesItsFirstOwner) {
  const auto retained = [] {
    Builder builder = amplifier(2);
    builder.set_metadata("key", "value");
    return Engine({ingot_engine_retain(builder.build().get()), ingot_engine_destroy});
  }();
  EXPECT_EQ(retained.metadata("key"), "value");
  EXPECT_FALSE(retained.metadata("other"));
}

}  // namespace
}  // namespace ingot::tests
