#include <malloc.h>

#include "runtime/device/device.h"
#include "tests/api/app.h"
#include "tests/support/errors.h"

namespace ingot::tests {
namespace {

/// An app's own memory on the device.
class Heap : public Allocator {
 public:
  explicit Heap(const std::string& name)
      : device_(runtime::open_device({name == "cpu" ? name : "cuda"})) {}

  void* allocate(size_t bytes) override {
    const std::scoped_lock lock(mutex_);
    if (used + bytes > limit) return nullptr;
    const runtime::Allocation memory = device_->allocate(static_cast<int64_t>(bytes));
    used += bytes;
    return blocks_.emplace(runtime::pointer_to(memory.address), memory).first->first;
  }
  void free(void* memory, size_t bytes) noexcept override {
    const std::scoped_lock lock(mutex_);
    used -= bytes;
    blocks_.erase(memory);
  }
  [[nodiscard]] int64_t free_bytes() const { return device_->free_bytes(); }

  size_t used = 0;
  size_t limit = SIZE_MAX;

 private:
  std::unique_ptr<runtime::Device> device_;
  std::mutex mutex_;
  std::map<void*, runtime::Allocation> blocks_;
};

int64_t host_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

class Memory : public App {
 protected:
  void SetUp() override {
    App::SetUp();
    if (!IsSkipped()) heap = std::make_shared<Heap>(GetParam());
  }
  Model load_on_heap(float gain) { return Runtime(options(), heap).load(amplifier(gain).build()); }

  std::shared_ptr<Heap> heap;
};

TEST_P(Memory, IsAllTheAppsAndAsMuchAsWasSaid) {
  {
    const Model model = load_on_heap(3);
    const ingot_needs needs = model.needs({{"x", {100, kWidth}}});
    Context context(model);
    for (const char* strategy : {"none", "eager"}) {
      context.configure({{"specialize", strategy}});
      EXPECT_EQ(amplify(context, 100), 9);
    }
    EXPECT_NE(needs.are_exact, 0);
    EXPECT_EQ(needs.outputs, 100 * kWidth * sizeof(float));
    EXPECT_EQ(heap->used,
              needs.weights + needs.scratch + needs.inputs + needs.outputs + needs.other);
  }
  EXPECT_EQ(heap->used, 0);
}

TEST_P(Memory, MayRunOutAtAnyPointAndComeBack) {
  const Runtime runtime(options(), heap);
  const Engine engine = amplifier(3).build();
  std::optional<Context> context;
  int failures = 0;
  for (heap->limit = 0;; heap->limit += 1024) {
    try {
      if (!context) context.emplace(runtime.load(engine));
      EXPECT_EQ(amplify(*context, 40), 9);
      break;
    } catch (const Exception& error) {
      ASSERT_EQ(error.status(), INGOT_ERROR_MEMORY) << error.what();
      ++failures;
    }
  }
  EXPECT_GT(failures, 10);
  EXPECT_THROW(amplify(*context, 4000), Exception);
  EXPECT_EQ(amplify(*context, 30), 9);
}

TEST_P(Memory, ThatTheDeviceLacksIsAnError) {
  Builder builder;
  const Value size = builder.input("size", INGOT_INT64, {1});
  builder.output("y", builder.add({"Expand", {builder.input("x", INGOT_FLOAT32, {1}), size}}));
  Context context(load(builder));
  context.set_input("x", {Floats{5}, {1}});
  context.set_input("size", {Shape{int64_t{1} << 39}, {1}});
  EXPECT_TRUE(fails_saying<Exception>("out of memory", [&] { context.run(); }));
  context.set_input("size", {Shape{2}, {1}});
  context.run();
  EXPECT_EQ(context.output("y").to_vector<float>(), Floats(2, 5));
}

TEST_P(Memory, ForScratchIsSharedBetweenEngines) {
  const Model model = load_on_heap(2);
  const ingot_needs needs = model.needs({{"x", {100, kWidth}}});
  Context first(model);
  Context second(load_on_heap(3));
  void* scratch = heap->allocate(needs.scratch);
  first.set_scratch(scratch, needs.scratch);
  second.set_scratch(scratch, needs.scratch);
  EXPECT_EQ(amplify(first, 100), 4);
  EXPECT_EQ(amplify(second, 100), 9);
  EXPECT_EQ(heap->used,
            needs.scratch + 2 * (needs.weights + needs.inputs + needs.outputs + needs.other));
  EXPECT_TRUE(fails_saying<Exception>("bytes of scratch", [&] { amplify(first, 1000); }));
  first.set_scratch(nullptr, 0);
  EXPECT_EQ(amplify(first, 1000), 4);
}

TEST_P(Memory, ForAnOutputIsAskedForWhenItsSizeIsKnown) {
  Builder builder;
  builder.output("y", builder.add({"NonZero", {builder.input("x", INGOT_FLOAT32, {4})}}));
  const Model model = load(builder);
  EXPECT_EQ(model.needs().are_exact, 0);
  Context context(model);
  void* given = nullptr;
  context.set_output_allocator([&](const char* name, const TensorView& tensor, size_t bytes) {
    EXPECT_STREQ(name, "y");
    EXPECT_EQ(tensor.shape, (Shape{1, 2}));
    return given = heap->allocate(bytes);
  });
  context.set_input("x", {Floats{0, 1, 0, 1}, {4}});
  context.run();
  EXPECT_EQ(context.output_on_device("y").data, given);
  EXPECT_EQ(context.output("y").to_vector<int64_t>(), (Shape{1, 3}));
  heap->limit = 0;
  EXPECT_TRUE(fails_saying<Exception>("for the output 'y'", [&] { context.run(); }));
}

TEST_P(Memory, OfWeightsIsGivenBackWhileContextsLive) {
  Model model = load_on_heap(3);
  Context context(model);
  amplify(context, 4);
  const size_t weights = model.needs({{"x", {4, kWidth}}}).weights;
  const size_t before = heap->used;
  model.unload_weights();
  EXPECT_GT(weights, 0);
  EXPECT_EQ(heap->used, before - weights);
  EXPECT_TRUE(fails_saying<Exception>("not loaded", [&] { context.run(); }));
  model.reload_weights({{"weight_budget", "25%"}});
  EXPECT_EQ(amplify(context, 4), 9);
}

TEST_P(Memory, StaysFlatOverAThousandLives) {
  const Runtime keeper(options({{"cache", ":memory:"}}));
  const Engine engine = amplifier(3).build();
  std::ignore = keeper.load(engine);
  const Array cache = keeper.export_cache();
  const auto live = [&](int times) {
    for (int i = 0; i < times; ++i) {
      Runtime runtime(options({{"cache", ":memory:"}}));
      runtime.import_cache(cache.bytes());
      Context context(runtime.load(engine));
      context.configure({{"specialize", "none"}});
      ASSERT_EQ(amplify(context, 8) + amplify(context, 8), 18);
    }
  };
  live(50);
  const int64_t host = host_bytes();
  const int64_t device = heap->free_bytes();
  live(1000);
  EXPECT_LT(host_bytes() - host, 256 << 10);
  EXPECT_TRUE(GetParam() == "cpu" || heap->free_bytes() == device);
}

TEST_P(Memory, OfTheHostIsLittleForAContext) {
  const Model model = load(amplifier(3));
  const int64_t before = host_bytes();
  std::list<Context> contexts;
  for (int i = 0; i < 20; ++i) amplify(contexts.emplace_back(model), 8);
  EXPECT_LT(host_bytes() - before, 20 << 20);
}

INGOT_IN_APPS(Memory);

}  // namespace
}  // namespace ingot::tests
