// Through the public headers and libingot.so alone.
#include <cmath>

#include "ingot/ingot.hpp"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace ingot::tests {
namespace {

using Floats = std::vector<float>;

/// y = Relu(x · [[1, -1], [2, 0], [0, 3]])
Builder small_network() {
  Builder builder;
  const Value x = builder.input("x", INGOT_FLOAT32, {INGOT_DYNAMIC, 3}, {"rows"});
  const Value w = builder.constant("w", {Floats{1, -1, 2, 0, 0, 3}, {3, 2}});
  builder.output("y", builder.add({"Relu", {builder.matmul(x, w)}}));
  return builder;
}

Context context_for(const Engine& engine) { return Context(Runtime({{"cache", ""}}).load(engine)); }

TEST(Api, BuildsSavesOpensAndRuns) {
  const TemporaryFolder folder;
  small_network().build().save(folder.path("engine"));
  const std::string file = read_file(folder.path("engine"));
  for (const Engine& engine :
       {Engine::open(folder.path("engine")), Engine::from_memory(std::as_bytes(std::span(file)))}) {
    EXPECT_EQ(engine.outputs().at(0).shape, (Shape{INGOT_DYNAMIC, 2}));
    Context context = context_for(engine);
    context.set_input("x", {Floats{1, 2, 3, 4, -5, 1}, {2, 3}});
    EXPECT_EQ(context.output_shape("y"), (Shape{2, 2}));
    context.run();
    EXPECT_EQ(context.output("y").to_vector<float>(), (Floats{5, 8, 0, 0}));
  }
}

TEST(Api, OpensAnEngineWithoutReadingItsWeights) {
  const TemporaryFolder folder;
  small_network().build().save(folder.path("engine"));
  const Options sparing{{"load_weights", "false"}};
  const Options keeping{{"load_weights", "false"}, {"keep_weight", "w"}};
  const Floats w{1, -1, 2, 0, 0, 3};
  EXPECT_EQ(Engine::open(folder.path("engine"), keeping).weight("w").to_vector<float>(), w);

  std::string file = read_file(folder.path("engine"));
  file.at(file.rfind(std::string(reinterpret_cast<const char*>(w.data()), 8))) ^= 1;
  const std::string damaged = folder.write("damaged", file);
  const Engine outline = Engine::open(damaged, sparing);
  EXPECT_TRUE(fails_saying<Exception>("was stripped", [&] { std::ignore = outline.weight("w"); }));
  EXPECT_TRUE(fails_saying<Exception>("no weight 'v'", [&] { std::ignore = outline.weight("v"); }));
  EXPECT_TRUE(fails_saying<Exception>("checksum", [&] { Engine::open(damaged, keeping); }));
}

TEST(Api, ConvertsInputsAndOutputsAtTheEdge) {
  Context context =
      context_for(small_network().build({{"input_type", "x=uint8"}, {"output_type", "*=float16"}}));
  context.set_input("x", {std::vector<uint8_t>{1, 200, 3}, {1, 3}});
  context.run();
  EXPECT_EQ(context.output("y").type, INGOT_FLOAT16);
  EXPECT_EQ(context.output("y").to_vector<float>(), (Floats{401, 8}));
  for (const char* rule : {"z=uint8", "x=half", "x=int4"})
    EXPECT_THROW(std::ignore = small_network().build({{"input_type", rule}}), Exception) << rule;
}

TEST(Api, BlamesTheCallerForAKernelThatDoesNotCompile) {
  EXPECT_TRUE(fails_saying<Exception>("does not compile for sm_86",
                                      [] { compile_kernel("junk", {{"target", "sm_86"}}); }));
}

TEST(Api, BuildsALoopFromAGraph) {
  Builder builder;
  const Value trips = builder.input("trips", INGOT_INT64, {});
  const Value x = builder.input("x", INGOT_FLOAT32, {2});
  const std::vector<Value> within = builder.begin_graph(3);
  const Value product = builder.add({"Mul", {within[2], x}});
  const Subgraph body = builder.end_graph({within[1], product});
  EXPECT_TRUE(
      fails_saying<Exception>("a graph that has ended", [&] { builder.output("y", product); }));
  builder.output("y", builder.add({"Loop", {trips, {}, x}, {{"body", body}}}));
  Context context = context_for(builder.build());
  context.set_input("trips", {Shape{3}, {}});
  context.set_input("x", {Floats{2, -3}, {2}});
  context.run();
  EXPECT_EQ(context.output("y").to_vector<float>(), (Floats{16, 81}));
}

TEST(Api, BuffersHoldInputsAndOutputs) {
  const Runtime runtime({{"cache", ""}});
  Buffer buffer = runtime.allocate(32);
  const Floats x{1, 2, 3};
  buffer.write(std::as_bytes(std::span(x)));
  Context context(runtime.load(small_network().build()));
  context.set_input("x", {INGOT_FLOAT32, buffer.data(), {1, 3}, INGOT_DEVICE});
  context.bind_output("y", static_cast<char*>(buffer.data()) + 16, 16);
  context.run();
  Floats last(5);
  buffer.read(std::as_writable_bytes(std::span(last)), 12);
  EXPECT_EQ(last, (Floats{0, 5, 8, 0, 0}));
  EXPECT_TRUE(fails_saying<Exception>("do not lie in a buffer of 32",
                                      [&] { buffer.write(std::as_bytes(std::span(x)), 24); }));
}

TEST(Api, TakesStridesAndAnotherContextsOutput) {
  Builder builder;
  builder.output("y", builder.add({"Neg", {builder.input("x", INGOT_FLOAT32, {2, 2})}}));
  const Model model = Runtime({{"cache", ""}}).load(builder.build());
  const Floats storage{1, 2, 0, 3, 4};
  TensorView columns(INGOT_FLOAT32, storage.data(), {2, 2});
  columns.strides = {1, 3};
  Context first(model);
  first.set_input("x", columns);
  first.run();
  Context second(model);
  second.set_input("x", first.output_on_device("y"));
  second.run();
  EXPECT_EQ(second.output("y").to_vector<float>(), (Floats{1, 3, 2, 4}));
}

TEST(Api, BuildsCausalAttention) {
  Builder builder;
  const Value x = builder.input("x", INGOT_FLOAT32, {1, 1, 3, 1});
  const Value zeros = builder.constant("zeros", {Floats(3), {1, 1, 3, 1}});
  builder.output("y", builder.attention(zeros, x, x, {}, true));
  Context context = context_for(builder.build());
  context.set_input("x", {Floats{2, 4, 12}, {1, 1, 3, 1}});
  context.run();
  const Floats means = context.output("y").to_vector<float>();
  for (size_t i = 0; i < means.size(); ++i) EXPECT_NEAR(means[i], (Floats{2, 3, 6})[i], 0.01);
}

TEST(Api, NamesTheLayerThatIsWrongAndCarriesOn) {
  Builder builder;
  const Value image = builder.input("image", INGOT_FLOAT32, {1, 3, 8, 8});
  const Value weights = builder.constant("w", {Floats(8), {2, 4, 1, 1}});
  const auto add = [&](const Layer& layer) { return [&builder, layer] { builder.add(layer); }; };
  EXPECT_TRUE(fails_saying<Exception>("Conv 'stem': the weight takes 4 input channels",
                                      add({"Conv", {image, weights}, {}, "stem"})));
  EXPECT_TRUE(fails_saying<Exception>("beta", add({"Relu", {image}, {{"beta", 1.0}}})));
  EXPECT_TRUE(fails_saying<Exception>("not made by this builder",
                                      add({"Relu", {Builder().input("x", INGOT_FLOAT32, {})}})));
  builder.output("y", builder.add({"Relu", {image}}));
  EXPECT_EQ(builder.build().outputs().at(0).shape, (Shape{1, 3, 8, 8}));
}

TEST(Api, RefusesInputsThatDoNotFit) {
  Context context = context_for(small_network().build());
  EXPECT_TRUE(fails_saying<Exception>("'x', float32 [rows, 3], has not been given",
                                      [&] { context.run(); }));
  EXPECT_TRUE(fails_saying<Exception>("the inputs are: x",
                                      [&] { context.set_input("z", {Floats(3), {1, 3}}); }));
  EXPECT_TRUE(fails_saying<Exception>("[rows, 3], but was given [1, 4]",
                                      [&] { context.set_input("x", {Floats(4), {1, 4}}); }));
  EXPECT_TRUE(fails_saying<Exception>(
      "must be float32", [&] { context.set_input("x", {std::vector<double>(3), {1, 3}}); }));
  EXPECT_TRUE(fails_saying<Exception>("run the context first", [&] { context.output("y"); }));
}

TEST(Api, RefusesNullsAndUnknownOptions) {
  ingot_engine* engine = nullptr;
  EXPECT_EQ(ingot_engine_open(nullptr, &engine), INGOT_ERROR_ARGUMENT);
  EXPECT_EQ(ingot_builder_create(nullptr), INGOT_ERROR_ARGUMENT);
  EXPECT_EQ(ingot_context_enqueue(nullptr), INGOT_ERROR_ARGUMENT);
  EXPECT_STREQ(ingot_last_error(), "the context is null");
  EXPECT_TRUE(
      fails_saying<Exception>("unknown option 'devise'", [] { Runtime({{"devise", "cpu"}}); }));
}

TEST(Api, RunsAStrippedEngineOnlyOnRequest) {
  const Engine engine = small_network().build({{"strip_weights", "true"}});
  EXPECT_TRUE(fails_saying<Exception>("without its weights", [&] { context_for(engine); }));
  Context context(Runtime({{"cache", ""}}).load(engine, {{"random_weights", "true"}}));
  context.set_input("x", {Floats{1, 0, 0, -1, 0, 0}, {2, 3}});
  context.run();
  const Floats y = context.output("y").to_vector<float>();
  EXPECT_TRUE(std::isnormal(y[0] + y[2]) && std::isnormal(y[1] + y[3]));
}

}  // namespace
}  // namespace ingot::tests
