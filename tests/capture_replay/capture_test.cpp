// An app captures itself through the public API, and the player repeats it.
#include <cmath>
#include <filesystem>
#include <regex>
#include <set>
#include <thread>

#include "capture_replay/replay/player.h"
#include "support/error.h"
#include "support/os.h"
#include "tests/api/app.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace ingot::tests {
namespace {

Floats waves(int64_t count, double pace = 0.37) {
  Floats values(count);
  for (int64_t i = 0; i < count; ++i)
    values[i] = static_cast<float>(std::sin(pace * static_cast<double>(i + 1)));
  return values;
}

Builder mixer() {
  Builder builder;
  const Value x = builder.input("x", INGOT_FLOAT32, {INGOT_DYNAMIC, kWidth});
  const Value w = builder.constant("w", {waves(kWidth * kWidth), {kWidth, kWidth}});
  builder.output("y", builder.add({"Softmax", {builder.matmul(x, w)}}));
  return builder;
}

void infer(Context& context, int64_t rows) {
  context.set_input("x", {waves(rows * kWidth, 0.01 * static_cast<double>(rows)), {rows, kWidth}});
  context.enqueue();
  std::ignore = context.output("y");
}

Bytes bytes_of(const Floats& values) { return std::as_bytes(std::span(values)); }

class Capture : public App {
 protected:
  void TearDown() override { stop_capture(); }

  [[nodiscard]] std::string trace() const { return folder.path("trace"); }
  void start(const Options& options = {{"data", "true"}}) const { start_capture(trace(), options); }

  /// No call may differ.
  [[nodiscard]] replay::Outcome play() const {
    stop_capture();
    const replay::Outcome outcome = replay::play(replay::Trace(trace()), {});
    if (const auto& first = outcome.first_difference)
      ADD_FAILURE() << first->function << ": " << first->what;
    return outcome;
  }

  [[nodiscard]] std::string all_bytes() const {
    std::string bytes;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(trace())) {
      if (entry.is_regular_file()) bytes += read_file(entry.path());
    }
    return bytes;
  }

  [[nodiscard]] bool holds(const Floats& values) const {
    return all_bytes().find(text_of(bytes_of(values).first(16))) != std::string::npos;
  }

  TemporaryFolder folder;
};

TEST_P(Capture, TwoThreadsAtChangingShapesReplayToTheBit) {
  constexpr int64_t kRuns = 30;
  mixer().build().save(folder.path("engine"));
  start();
  {
    const Model model = Runtime(options()).load(Engine::open(folder.path("engine")));
    const auto work = [&](int64_t stride) {
      Context context(model);
      for (int64_t i = 0; i < kRuns; ++i) {
        const int64_t rows = 1 + i % 3 * stride;
        if (i == kRuns / 2) {
          EXPECT_TRUE(eventually([&] { return Model(model).prepare({{"x", {rows, kWidth}}}); }));
        }
        infer(context, rows);
      }
    };
    const std::jthread first(work, 7);
    const std::jthread second(work, 40);
  }
  os::remove(folder.path("engine"));
  EXPECT_EQ(play().equal_outputs, 2 * kRuns);
  for (const char* fact : {R"("specialized":true)", R"("specialized":false)", R"("compiler":")"})
    EXPECT_NE(all_bytes().find(fact), std::string::npos) << fact;
}

TEST_P(Capture, TunedKernelsAndTheAppsMemoryReplayToTheBit) {
  constexpr int64_t kRows = 96;
  constexpr size_t kBytes = kRows * kWidth * sizeof(float);
  const Runtime runtime(options({{"cache", folder.path("cache")}}));
  const Engine engine = mixer().build();
  Context tuner(runtime.load(engine));
  infer(tuner, kRows);
  tuner.tune({{"candidates", "3"}});
  engine.save(folder.path("engine"));

  start();
  const Runtime later(options({{"cache", folder.path("cache")}}));
  Buffer x = later.allocate(kBytes);
  const Buffer y = later.allocate(kBytes);
  Context context(later.load(Engine::open(folder.path("engine"))));
  context.configure({{"specialize", "eager"}});
  context.set_input("x", {INGOT_FLOAT32, x.data(), {kRows, kWidth}, INGOT_DEVICE});
  context.bind_output("y", y.data(), kBytes);
  for (const double pace : {0.1, 0.2}) {
    x.write(bytes_of(waves(kRows * kWidth, pace)));
    context.run();
  }
  EXPECT_EQ(play().equal_outputs, 2);
  EXPECT_EQ(all_bytes().find(R"("tactics":)") != std::string::npos,
            fact(later.describe(), "tactics") != "{");
}

TEST_P(Capture, LeavesOutDataUnlessAskedAndWeightsIfAsked) {
  const Floats weights = waves(kWidth * kWidth);
  const Floats others = waves(kWidth * kWidth, 0.91);
  const Floats x = waves(kWidth, 0.55);
  const auto app = [&] {
    mixer().build().save(folder.path("engine"));
    const Engine engine = Engine::open(folder.path("engine"));
    Context context(Runtime(options()).load(engine.refit({{"w", {others, {kWidth, kWidth}}}})));
    context.set_input("x", {x, {1, kWidth}});
    context.run();
    return context.output("y").to_vector<float>();
  };
  start({});
  const Floats y = app();
  EXPECT_EQ(play().equal_outputs, 0);
  EXPECT_TRUE(holds(weights) && holds(others));
  EXPECT_FALSE(holds(x) || holds(y));

  os::remove(trace());
  start({{"weights", "false"}, {"data", "true"}});
  app();
  const replay::Outcome outcome = play();
  EXPECT_EQ(outcome.passed_over, 0);
  EXPECT_FALSE(holds(weights) || holds(others));
  EXPECT_TRUE(holds(x) && holds(y));
}

TEST_P(Capture, AtItsLimitKeepsTheSetUpAndTheNewestCalls) {
  constexpr size_t kLimit = 64 << 10;
  start({{"data", "true"}, {"limit", std::to_string(kLimit)}});
  Context context(load(mixer()));
  context.configure({{"specialize", "none"}});
  for (int64_t i = 0; i < 400; ++i) {
    infer(context, 1 + i % 23);
    if (i % 10 == 0) {
      ASSERT_LE(all_bytes().size(), kLimit) << i;
    }
  }
  infer(context, 29);
  EXPECT_GT(play().equal_outputs, 3);
  EXPECT_GT(replay::Trace(trace()).logs().at(0).dropped(), 1000);
  EXPECT_NE(all_bytes().find("[29,32]"), std::string::npos);
}

TEST_P(Capture, WritesAWeightOnceForTheFirstBuildThatReadsIt) {
  const Floats weights = waves(kWidth * kWidth);
  start();
  const Builder builder = mixer();
  const Engine stripped = builder.build({{"strip_weights", "true"}});
  EXPECT_FALSE(holds(weights));
  {
    const auto build = [&] { std::ignore = builder.build().to_memory(); };
    const std::jthread first(build);
    const std::jthread second(build);
  }
  EXPECT_TRUE(holds(weights));
  Context context(load(builder));
  infer(context, 3);
  EXPECT_EQ(play().equal_outputs, 1);
}

TEST_P(Capture, GivesNoWeightToATraceThatDidNotNameIt) {
  start_capture(folder.path("older"));
  const Builder builder = mixer();
  stop_capture();
  start();
  std::ignore = builder.build();
  EXPECT_FALSE(holds(waves(kWidth * kWidth)));
  EXPECT_TRUE(fails_saying<Error>("no call that can be repeated", [&] { std::ignore = play(); }));
}

TEST_P(Capture, ComparesTheOutputsOfAStrippedEngineThatWasRefitted) {
  start();
  const Floats weights = waves(kWidth * kWidth, 0.91);
  const Engine stripped = mixer().build({{"strip_weights", "true"}});
  Context context(Runtime(options()).load(stripped.refit({{"w", {weights, {kWidth, kWidth}}}})));
  infer(context, 3);
  EXPECT_EQ(play().equal_outputs, 1);
}

TEST_P(Capture, LeavesAFaultForTheAppsWaitAndReplaysIt) {
  start();
  Builder builder;
  const Value table = builder.constant("table", {waves(12), {12}});
  builder.output("y", builder.add({"Gather", {table, builder.input("i", INGOT_INT64, {1})}}));
  Context context(load(builder));
  context.set_input("i", {Shape{12}, {1}});
  context.enqueue();
  EXPECT_THROW(context.wait(), Exception);
  const replay::Outcome outcome = play();
  ASSERT_EQ(outcome.failures.size(), 1);
  EXPECT_EQ(outcome.failures[0].function, "context_wait");
}

TEST_P(Capture, ThatCannotWriteDoesNotFailTheApp) {
  std::string warnings;
  const LogListener listener([&](ingot_log_level, const char* message) { warnings += message; });
  start();
  os::remove(trace());
  std::ignore = folder.write("trace", "now a file");
  Context context(load(amplifier(2)));
  EXPECT_EQ(amplify(context, 3), 4);
  EXPECT_NE(warnings.find("the capture ends here"), std::string::npos);
}

TEST_P(Capture, PassesOverHandlesThatAreOlder) {
  Context older(load(amplifier(2)));
  start();
  amplify(older, 3);
  Context newer(load(amplifier(3)));
  amplify(newer, 3);
  const replay::Outcome outcome = play();
  EXPECT_EQ(outcome.passed_over, 3);
  EXPECT_EQ(outcome.equal_outputs, 1);
}

void build_in_every_way(const TemporaryFolder& folder) {
  Builder builder;
  builder.add_plugin(
      "#pragma ingot operator test.Same\n#pragma ingot input x[all...]\n#pragma ingot output "
      "y[all...]\ny[i] = x[i];");
  builder.set_metadata("key", "value");
  const Value weight = builder.placeholder("w", INGOT_FLOAT32, {2});
  builder.input("list", {INGOT_FLOAT32, Shape{2}, {}, false, true});
  builder.begin_graph();
  const Subgraph branch = builder.end_graph({weight});
  const Value flag = builder.input("flag", INGOT_BOOL, {});
  builder.output("y",
                 builder.add({"If", {flag}, {{"then_branch", branch}, {"else_branch", branch}}}));
  const Engine engine = builder.build().refit({{"w", {Floats{1, 2}, {2}}}});
  engine.save(folder.path("engine"));
  Engine::open(folder.path("engine"));
  Engine::open(folder.path("engine"), {{"load_weights", "false"}});
  Engine::from_memory(engine.to_memory().bytes());

  const std::string junk = folder.write("junk", "neither a model nor weights");
  EXPECT_THROW(Builder::from_onnx(junk), Exception);
  EXPECT_THROW(Builder::from_onnx_memory({}), Exception);
  EXPECT_THROW(Engine::open(junk), Exception);
  EXPECT_THROW(std::ignore = engine.refit_from_file(junk), Exception);
  EXPECT_THROW(std::ignore = engine.refit_from_memory({}), Exception);
  EXPECT_THROW(builder.add({"Relu", {Builder().input("other", INGOT_FLOAT32, {1})}}), Exception);
  EXPECT_NE(ingot_builder_add_layer(builder.get(), nullptr, nullptr, 1), INGOT_OK);
}

void tend_caches(const TemporaryFolder& folder, const Engine& engine) {
  const std::string path = folder.path("cache");
  ingot_cache_warm(path.c_str(), engine.get(), nullptr, nullptr);
  ingot_cache_merge(path.c_str(), path.c_str());
  ingot_cache_prune(path.c_str(), nullptr);
  ingot_cache_clear(path.c_str());
}

void run_in_every_way(const Options& options, const Engine& engine) {
  struct Refusing : Allocator {
    void* allocate(size_t /*bytes*/) override { return nullptr; }
    void free(void* /*memory*/, size_t /*bytes*/) noexcept override {}
  };
  const Runtime unused(options, std::make_shared<Refusing>());
  Runtime runtime(options);
  runtime.register_plugin("test.Same", [](const ingot_plugin_call&) {});
  runtime.import_cache(runtime.export_cache().bytes());
  runtime.set_tactics({});
  EXPECT_THROW(runtime.set_communicator(nullptr), Exception);
  plan(engine, {{"target", "sm_86"}, {"shape", "x=1x32"}});

  Model model = runtime.load(engine);
  model.unload_weights();
  model.reload_weights();
  model.refit(engine);
  model.prepare({{"x", {2, kWidth}}});
  const size_t scratch_bytes = model.needs({{"x", {2, kWidth}}}).scratch + 4096;
  const Buffer scratch = runtime.allocate(scratch_bytes);
  Buffer y = runtime.allocate_for(model, "x", 1024);
  y.write(bytes_of(waves(4)));
  y.copy(y, 16, 0, 16);
  try {
    const Context on_stream(model, nullptr);
  } catch (const Exception& error) {
    EXPECT_EQ(fact(runtime.describe(), "device"), "\"cpu\"") << error.what();
  }
  Context context(model);
  context.configure({{"graphs", "false"}});
  context.set_scratch(scratch.data(), scratch_bytes);
  context.set_output_allocator({});
  context.set_profiler({});
  context.bind_output("y", y.data(), 1024);
  context.set_output("y", {INGOT_FLOAT32, y.data(), {2, kWidth}, INGOT_DEVICE});
  infer(context, 2);
  context.wait();
  context.output_shape("y");
  context.output_on_device("y");
  context.tune({{"candidates", "1"}});
  context.bench({{"rounds", "1"}});
  context.verify();

  // There is no graphics API here to give real handles.
  EXPECT_THROW(std::ignore = runtime.import_memory(INGOT_VULKAN_MEMORY, -1, 1), Exception);
  EXPECT_THROW(std::ignore = runtime.import_semaphore(INGOT_VULKAN_SEMAPHORE, -1), Exception);
  EXPECT_NE(ingot_context_await(context.get(), nullptr, 0), INGOT_OK);
  EXPECT_NE(ingot_context_signal(context.get(), nullptr, 0), INGOT_OK);
}

TEST_P(Capture, RecordsAndReplaysEveryCallThatChangesState) {
  const std::regex changes_nothing(
      "version|last_error|free|type_.*|array_.*|capture_(start|stop)|allow_capture|.*_describe|"
      "check|operators|engine_(inputs|outputs|weight|retain)|compile_kernel|diagnose|validate(_"
      "memory)?|"
      "devices|nccl_id|runtime_(export_cache|copy|wait)|buffer_(data|read)|user_message|fail|"
      "engine_"
      "metadata|download_.*|"
      "context_stream|model_(refit_count|fingerprint)");
  const std::set<std::string> in_test_sharing_py{"semaphore_destroy"};
  start();
  {
    const LogListener log([](ingot_log_level, const char*) {});
    const ProgressListener progress([](const char*, int64_t, int64_t) { return true; });
    const Engine engine = mixer().build();
    build_in_every_way(folder);
    tend_caches(folder, engine);
    run_in_every_way(options({{"cache", ":memory:"}}), engine);
  }
  EXPECT_EQ(play().equal_outputs, 1);

  std::set<std::string> recorded = in_test_sharing_py;
  const replay::Trace whole(trace());
  whole.for_each_call(whole.log(1),
                      [&](const replay::Call& call) { recorded.insert(call.function); });
  const std::string header = read_file("include/ingot/ingot.h");
  const std::regex declaration(R"(\nINGOT_API[^(;]*\bingot_(\w+)\()");
  int declared = 0;
  for (std::sregex_iterator next(header.begin(), header.end(), declaration), end; next != end;
       ++next, ++declared) {
    const std::string function = (*next)[1];
    EXPECT_NE(recorded.contains(function), std::regex_match(function, changes_nothing))
        << "record ingot_" << function
        << " and call it in this test, or list it as changing nothing";
  }
  EXPECT_GT(declared, std::ssize(recorded));
}

INGOT_IN_APPS(Capture);

}  // namespace
}  // namespace ingot::tests
