// Beside an app that uses CUDA itself.
#include <atomic>
#include <bit>

#include "tests/api/app.h"
#include "tests/api/driver.h"
#include "tests/support/errors.h"

namespace ingot::tests {
namespace {

/// It works in a CUDA context of its own, which is not the primary one.
class CudaApp : public App {
 protected:
  static constexpr int64_t kRows = 4;
  static constexpr size_t kBytes = kRows * kWidth * sizeof(float);

  void SetUp() override {
    App::SetUp();
    if (IsSkipped()) return;
    using Create = CUresult(CUcontext*, CUexecAffinityParam*, int, unsigned, CUdevice);
    ASSERT_EQ(driver_function<Create>("cuCtxCreate")(&own, nullptr, 0, 0, 0), CUDA_SUCCESS);
    DRIVER(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING);
    DRIVER(cuMemAlloc)(&memory, 2 * kBytes);
  }
  void TearDown() override {
    if (own != nullptr) DRIVER(cuCtxDestroy)(own);
  }

  [[nodiscard]] Context bound_context(const Model& model) const {
    Context context(model, stream);
    context.configure({{"specialize", "none"}});
    context.set_input(
        "x", {INGOT_FLOAT32, reinterpret_cast<void*>(memory), {kRows, kWidth}, INGOT_DEVICE});
    context.bind_output("y", reinterpret_cast<void*>(memory + kBytes), kBytes);
    return context;
  }

  /// In the stream's order, around `work`.
  float y_for(float x, const std::function<void()>& work) const {
    DRIVER(cuMemsetD32Async)(memory, std::bit_cast<unsigned>(x), 2 * kRows * kWidth, stream);
    work();
    float y = 0;
    DRIVER(cuMemcpyDtoHAsync)(&y, memory + kBytes, sizeof y, stream);
    EXPECT_EQ(DRIVER(cuStreamSynchronize)(stream), CUDA_SUCCESS);
    return y;
  }

  CUcontext own = nullptr;
  CUstream stream = nullptr;
  CUdeviceptr memory = 0;
};

TEST_P(CudaApp, LendsItsContextAndItsStream) {
  Context context = bound_context(load(amplifier(3)));
  for (const float x : {1.0F, 2.0F, 3.0F}) EXPECT_EQ(y_for(x, [&] { context.enqueue(); }), 9 * x);
  CUcontext current = nullptr;
  DRIVER(cuCtxGetCurrent)(&current);
  EXPECT_EQ(current, own);
}

TEST_P(CudaApp, CapturesAFirstInferenceIntoItsGraph) {
  Model model = load(amplifier(3));
  Context context = bound_context(model);
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  DRIVER(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  context.enqueue();
  EXPECT_TRUE(fails_saying<Exception>("being captured", [&] { context.wait(); }));
  ASSERT_EQ(DRIVER(cuStreamEndCapture)(stream, &graph), CUDA_SUCCESS);
  ASSERT_EQ(DRIVER(cuGraphInstantiateWithFlags)(&executable, graph, 0), CUDA_SUCCESS);
  const auto launch = [&] { DRIVER(cuGraphLaunch)(executable, stream); };
  EXPECT_EQ(y_for(2, launch), 18);

  model.refit(amplifier(5).build());
  EXPECT_EQ(y_for(2, [&] { context.enqueue(); }), 50);
  EXPECT_EQ(y_for(3, launch), 27) << "the graph keeps the weights that it was captured with";
}

TEST_P(CudaApp, CapturesALoopThatNoDataSteers) {
  Builder builder;
  const Value x = builder.input("x", INGOT_FLOAT32, {kRows, kWidth});
  const Value trips = builder.constant("trips", {std::vector<int64_t>{5}, {}});
  const std::vector<Value> within = builder.begin_graph(3);
  const Subgraph body =
      builder.end_graph({within[1], builder.add({"Add", {within[2], within[2]}})});
  builder.output("y", builder.add({"Loop", {trips, {}, x}, {{"body", body}}}));
  Context context = bound_context(load(builder));
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  DRIVER(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  context.enqueue();
  ASSERT_EQ(DRIVER(cuStreamEndCapture)(stream, &graph), CUDA_SUCCESS);
  ASSERT_EQ(DRIVER(cuGraphInstantiateWithFlags)(&executable, graph, 0), CUDA_SUCCESS);
  for (const float value : {1.0F, 3.0F})
    EXPECT_EQ(y_for(value, [&] { DRIVER(cuGraphLaunch)(executable, stream); }), 32 * value);
}

TEST_P(CudaApp, CapturesALoopAndACountThatDataDecides) {
  Builder builder;
  const Value x = builder.input("x", INGOT_FLOAT32, {kRows, kWidth});
  const auto is_under = [&](Value a, float limit) {
    const Value largest = builder.add({"ReduceMax", {a}, {{"keepdims", int64_t{0}}}});
    return builder.add({"Less", {largest, builder.constant("", {std::vector{limit}, {}})}});
  };
  const Value starts = is_under(x, 100);
  const std::vector<Value> within = builder.begin_graph(3);
  const Value twice = builder.add({"Add", {within[2], within[2]}});
  const Subgraph body = builder.end_graph({is_under(twice, 100), twice});
  const Value grown = builder.add({"Loop", {{}, starts, x}, {{"body", body}}});
  const Value is_first_kept = builder.add(
      {"Reshape", {is_under(grown, 150), builder.constant("", {std::vector<int64_t>{1}, {1}})}});
  builder.output("y", builder.add({"Compress", {grown, is_first_kept}, {{"axis", int64_t{0}}}}));
  Context context = bound_context(load(builder));
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  DRIVER(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  context.enqueue();
  ASSERT_EQ(DRIVER(cuStreamEndCapture)(stream, &graph), CUDA_SUCCESS);
  ASSERT_EQ(DRIVER(cuGraphInstantiateWithFlags)(&executable, graph, 0), CUDA_SUCCESS);
  const auto launch = [&] { DRIVER(cuGraphLaunch)(executable, stream); };
  for (const auto& [start, end] : {std::pair{1.0F, 128.0F}, {120.0F, 120.0F}, {35.0F, 140.0F}}) {
    EXPECT_EQ(y_for(start, launch), end);
    EXPECT_EQ(context.output("y").shape, (std::vector<int64_t>{1, kWidth}));
  }
  std::ignore = y_for(3, launch);
  EXPECT_EQ(context.output("y").shape, (std::vector<int64_t>{0, kWidth}));

  context.bind_output("y", reinterpret_cast<void*>(memory + kBytes), sizeof(float));
  DRIVER(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  EXPECT_TRUE(fails_saying<Exception>("output 'y' may have any shape", [&] { context.enqueue(); }));
  EXPECT_EQ(DRIVER(cuStreamEndCapture)(stream, &graph), CUDA_SUCCESS);
}

TEST_P(CudaApp, IsNotWaitedFor) {
  Model model = load(amplifier(3));
  std::atomic<bool> may_end = false;
  const auto hold = [](void* flag) {
    eventually([&] { return static_cast<std::atomic<bool>*>(flag)->load(); });
  };
  DRIVER(cuLaunchHostFunc)(stream, hold, &may_end);
  {
    Context context(model);
    context.configure({{"specialize", "none"}});
    for (const int64_t rows : {1, 1, 5000, 5000}) EXPECT_EQ(amplify(context, rows), 9);
    model.refit(amplifier(2).build());
    EXPECT_EQ(amplify(context, 7), 4);
  }
  EXPECT_EQ(DRIVER(cuStreamQuery)(stream), CUDA_ERROR_NOT_READY);
  may_end = true;
  DRIVER(cuStreamSynchronize)(stream);
}

TEST_P(CudaApp, HasItsFramesInArrays) {
  constexpr size_t kAcross = 37;
  constexpr size_t kDown = 5;
  Builder builder;
  const Value x = builder.input("x", INGOT_FLOAT32, {1, 3, INGOT_DYNAMIC, INGOT_DYNAMIC});
  builder.output("y", builder.add({"Neg", {x}}));
  const Engine negative =
      builder.build({{"input_frame", "x=rgba"}, {"output_frame", "y=bgra,mean=1"}});
  Context context(Runtime(options()).load(negative), stream);

  const CUDA_ARRAY_DESCRIPTOR format{kAcross, kDown, CU_AD_FORMAT_UNSIGNED_INT8, 4};
  CUarray from = nullptr;
  CUarray to = nullptr;
  ASSERT_EQ(DRIVER(cuArrayCreate)(&from, &format), CUDA_SUCCESS);
  ASSERT_EQ(DRIVER(cuArrayCreate)(&to, &format), CUDA_SUCCESS);
  const auto frame = [](CUarray array, int64_t across) {
    return TensorView(INGOT_UINT8, array, {1, kDown, across, 4}, INGOT_CUDA_ARRAY);
  };
  EXPECT_TRUE(
      fails_saying<Exception>("CUDA array", [&] { context.set_input("x", frame(from, 38)); }));
  context.set_input("x", frame(from, kAcross));
  context.set_output("y", frame(to, kAcross));

  for (size_t round = 0; round < 3; ++round) {
    std::vector<uint8_t> pixels(kAcross * kDown * 4);
    for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = static_cast<uint8_t>(i * 7 + round);
    std::vector<uint8_t> expected(pixels.size(), 255);
    for (size_t i = 0; i < pixels.size(); ++i) {
      if (i % 4 != 3) expected[i] -= pixels[i / 4 * 4 + 2 - i % 4];
    }
    CUDA_MEMCPY2D copy{};
    copy.srcHost = copy.dstHost = pixels.data();
    copy.srcArray = to;
    copy.dstArray = from;
    copy.srcPitch = copy.dstPitch = copy.WidthInBytes = kAcross * 4;
    copy.Height = kDown;
    copy.srcMemoryType = CU_MEMORYTYPE_HOST;
    copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
    DRIVER(cuMemcpy2DAsync)(&copy, stream);
    context.enqueue();
    std::swap(copy.srcMemoryType, copy.dstMemoryType);
    DRIVER(cuMemcpy2DAsync)(&copy, stream);
    ASSERT_EQ(DRIVER(cuStreamSynchronize)(stream), CUDA_SUCCESS);
    EXPECT_EQ(pixels, expected);
  }
}

INSTANTIATE_TEST_SUITE_P(On, CudaApp, testing::Values("gpu"),
                         [](const auto& x) { return x.param; });

}  // namespace
}  // namespace ingot::tests
