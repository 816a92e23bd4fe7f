#include "runtime/exec/context.h"
#include "tests/api/app.h"
#include "tests/support/devices.h"
#include "tests/support/errors.h"

namespace ingot::tests {
namespace {

constexpr const char* kPairs = R"(
  #pragma ingot operator test.Pairs
  #pragma ingot input x[rows..., n]
  #pragma ingot attribute float gain = 1
  #pragma ingot require n % 2 == 0
  #pragma ingot output sums[rows..., n / 2]
  #pragma ingot output firsts[rows..., n / 2]
  sums[i] = gain * (x[2 * i] + x[2 * i + 1]);
  firsts[i] = x[2 * i];
)";

void pairs_on_cpu(const ingot_plugin_call& call) {
  const auto elements = [](const ingot_tensor& tensor) {
    return static_cast<float*>(const_cast<void*>(tensor.data));
  };
  double gain = 0;
  for (const ingot_attribute& attribute : std::span(call.attributes, call.attribute_count)) {
    if (attribute.name == std::string("gain")) gain = *static_cast<const double*>(attribute.data);
  }
  const float* x = elements(call.inputs[0]);
  for (size_t i = 0; i < TensorView::from_c(call.outputs[0]).size(); ++i) {
    elements(call.outputs[0])[i] = static_cast<float>(gain) * (x[2 * i] + x[2 * i + 1]);
    elements(call.outputs[1])[i] = x[2 * i];
  }
}

/// y = 10 (a + b) - a, for each pair of -x.
Engine engine_with(const std::string& plugin, ingot_type type = INGOT_FLOAT32) {
  Builder builder;
  builder.add_plugin(plugin);
  const Value x = builder.add({"Neg", {builder.input("x", type, {INGOT_DYNAMIC, INGOT_DYNAMIC})}});
  const std::vector<Value> both = builder.add({"Pairs", {x}, {{"gain", 10.0}}, "pairs", "test"}, 2);
  builder.output("y", builder.add({"Sub", both}));
  return Engine::from_memory(builder.build().to_memory().bytes());
}

class Plugins : public App {};

TEST_P(Plugins, RunAtAnyShapeThatTheyAllow) {
  Runtime runtime(options());
  runtime.register_plugin("test.Pairs", pairs_on_cpu);
  Context context(runtime.load(engine_with(kPairs), {{"allow_code", "true"}}));
  for (const auto& [strategy, rows] : {std::pair("none", 1), std::pair("eager", 2)}) {
    context.configure({{"specialize", strategy}});
    context.set_input("x", {Floats{1, 2, 3, 4}, {rows, 4 / rows}});
    EXPECT_EQ(context.output_shape("y"), (Shape{rows, 2 / rows}));
    context.run();
    EXPECT_EQ(context.output("y").to_vector<float>(), (Floats{-29, -67}));
  }
  context.set_input("x", {Floats(3), {1, 3}});
  EXPECT_TRUE(fails_saying<Exception>("requires n % 2 == 0", [&] { context.run(); }));
}

TEST_P(Plugins, LoadOnlyWhereTheyAreAllowedAndCanRun) {
  const Runtime runtime(options());
  EXPECT_TRUE(
      fails_saying<Exception>("allow_code", [&] { return runtime.load(engine_with(kPairs)); }));
  EXPECT_TRUE(
      fails_saying<Exception>(GetParam() == "cpu" ? "has no CPU form" : "test.Pairs(10)", [&] {
        return runtime.load(engine_with(kPairs + std::string("nonsense;")),
                            {{"allow_code", "true"}});
      }));
}

INGOT_IN_APPS(Plugins);

TEST(Plugin, FailsTheInferenceWhenItsCpuFormDoes) {
  Runtime runtime({{"device", "cpu"}, {"cache", ""}});
  runtime.register_plugin("test.Pairs",
                          [](const ingot_plugin_call&) { throw std::runtime_error("no"); });
  Context context(runtime.load(engine_with(kPairs), {{"allow_code", "true"}}));
  context.set_input("x", {Floats(2), {1, 2}});
  EXPECT_TRUE(fails_saying<Exception>("'test.Pairs' failed", [&] { context.run(); }));
  EXPECT_THROW(context.output("y"), Exception);
}

TEST(Plugin, NamesThePragmaThatIsWrong) {
  EXPECT_TRUE(fails_saying<Exception>("must name its operator", [] { engine_with("y[i] = 0;"); }));
  EXPECT_TRUE(fails_saying<Exception>("at line 10 of its plugin", [] {
    engine_with(kPairs + std::string("#pragma ingot threads m"));
  }));
}

class CudaForms : public OnDevice {};

TEST_P(CudaForms, ReadAndWriteAnyType) {
  using ir::DType;
  for (const DType type : {DType::Float32, DType::Float16, DType::BFloat16}) {
    const Array file = engine_with(kPairs, static_cast<ingot_type>(type)).to_memory();
    const auto engine =
        std::make_shared<ir::Engine>(ir::read_engine({file.bytes(), nullptr}, "engine"));
    runtime::Context context(std::make_shared<runtime::Model>(
        runtime(), engine, runtime::ModelOptions{.allows_code = true}));
    context.set_input("x", ir::Tensor::of(type, {1, 4}, {1.0, 2.0, 3.0, 4.0}));
    context.enqueue();
    EXPECT_EQ(context.read_output("y").values(), (std::vector<ir::Scalar>{-29.0, -67.0}));
  }
}

INGOT_ON_DEVICES(CudaForms, (std::vector<std::string>{"emulated_sm_86", "gpu"}));

}  // namespace
}  // namespace ingot::tests
