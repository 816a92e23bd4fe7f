// Products that must do without tf32, and cards that must do without tensor cores.
#include <set>

#include "ir/flow.h"
#include "ir/interpreter/interpreter.h"
#include "jit/schedule/schedule.h"
#include "tests/support/cases.h"
#include "tests/support/devices.h"

namespace ingot::tests {
namespace {

class Exactly : public OnDevice {
 protected:
  /// In every round, on generic kernels and on specialized ones. tf32 is a hundred times further.
  void expect_float32() {
    runtime::Context context(std::make_shared<runtime::Model>(runtime(), net.engine()));
    for (const auto strategy : {runtime::Strategy::None, runtime::Strategy::Eager}) {
      context.configure({strategy});
      const std::vector<Tensor> inputs = net.make_inputs(net.rounds().front());
      set_inputs(context, inputs);
      context.enqueue();
      const Tensor expected = interpret(net.graph(), net.engine()->weights, inputs)[0];
      EXPECT_EQ(difference(context.read_output("y0"), expected, 2e-6), "");
    }
  }

  Network net;
};

TEST_P(Exactly, AShallowProduct) {
  net.output(matmul(net.input({70, 3}), net.input({3, 3})));
  expect_float32();
}

TEST_P(Exactly, AProductThatTurnsOutShallow) {
  const Sym depth = net.size("depth", {3});
  net.output(matmul(net.input({70, depth}), net.input({depth, 5})));
  expect_float32();
}

TEST_P(Exactly, AShallowConvolution) {
  net.output(convolved(net, net.input({1, 2, 40}), {.channels = 4, .size = 3}));
  expect_float32();
}

TEST_P(Exactly, TheProductThatPredictsAngles) {
  net.output(unary(Opcode::Cos, linear(net, net.input({20, 32}), 16)));
  expect_float32();
}

INGOT_ON_DEVICES(Exactly, (std::vector<std::string>{"emulated_sm_86", "gpu", "gpu_sm_86"}));

/// The first word of each product's or attention's tactic.
std::string instructions_of(Network& net, const codegen::Target& target) {
  std::vector<std::string> words;
  for (const jit::Plan& plan : jit::Schedule(*net.engine(), target).usual_plans(target, 1)) {
    for (const jit::Step& step : plan.steps) {
      const std::string& tactic = step.programs.back().tactic;
      if (operation_count(step.kernel) != 0) words.push_back(tactic.substr(0, tactic.find(' ')));
    }
  }
  return join(words, " ");
}

const codegen::Target kAmpere = codegen::Target::parse("sm_86");

TEST(Tf32, EndsAtTheProductThatPredictsPositions) {
  Network net;
  const Value features = relu(linear(net, net.input({20, 32}), 32));
  const Value offsets = matmul(linear(net, features, 3), net.weight({3, 2}));
  net.output(take(net.input({100}), 0, cast(offsets, DType::Int64)));
  EXPECT_EQ(instructions_of(net, kAmpere), "mma fma fma");
}

TEST(Tf32, SparesPositionsThatALoopCarries) {
  Network net;
  Graph& graph = net.graph();
  const Value first = linear(net, net.input({20, 32}), 32);
  const Value table = net.input({100});
  const Value loop =
      graph.add({flow::Loop{graph.new_size(graph.size()), 3}, DType::Bool, {}, {first}});
  graph.set_scope(loop);
  const Value carried = graph.add({flow::Carried{0}, first->type, first->shape, {loop}});
  const Value next = linear(net, take(table, 0, cast(carried, DType::Int64)), 32);
  const Value repeat = graph.add({flow::Repeat{}, DType::Bool, {}, {loop, next}});
  graph.set_scope({});
  net.output(graph.add({flow::Final{0}, first->type, first->shape, {repeat}}));
  EXPECT_EQ(instructions_of(net, kAmpere), "fma fma");
}

TEST(Tf32, StaysBeforeASnake) {
  Network net;
  const Value x = linear(net, net.input({20, 32}), 32);
  const Value rate = net.weight({32});
  const Value sine = unary(Opcode::Sin, x * rate);
  net.output(x + sine * sine / rate);
  EXPECT_EQ(instructions_of(net, kAmpere), "mma");
}

TEST(TensorCores, AreKnownByTheCardsName) {
  for (const char* name : {"NVIDIA GeForce GTX 1650 Ti", "NVIDIA GeForce GTX 1660 SUPER",
                           "NVIDIA GeForce MX450", "Quadro T2000", "NVIDIA T550 Laptop GPU"})
    EXPECT_FALSE(codegen::Target::gpu(75, name).has(codegen::Feature::TensorCores)) << name;
  for (const char* name : {"NVIDIA GeForce RTX 2060", "Tesla T4", "NVIDIA TITAN RTX"})
    EXPECT_TRUE(codegen::Target::gpu(75, name).has(codegen::Feature::TensorCores)) << name;
  EXPECT_TRUE(codegen::Target::gpu(86, "NVIDIA GeForce MX570").has(codegen::Feature::TensorCores));
}

TEST(TensorCores, AreNeverAskedOfACardWithout) {
  for (const Case& example : all_cases()) {
    Network net(example.types.front());
    example.build(net);
    EXPECT_EQ(instructions_of(net, codegen::Target::parse("gtx16")).find("mma"), std::string::npos)
        << example;
  }
}

class WithoutTensorCores : public OnDevice {};

TEST_P(WithoutTensorCores, ProductsAndAttentionMatchTheInterpreter) {
  const std::set<std::string> names{"convolution_stem_and_block", "attention_of_dynamic_lengths",
                                    "normalized_rows_of_four_bits", "quantized_products"};
  Cases cases = all_cases();
  std::erase_if(cases, [&](const Case& example) { return !names.contains(example.name); });
  ASSERT_EQ(cases.size(), names.size());
  for (const Case& example : cases) {
    Network net(example.types.front());
    example.build(net);
    EXPECT_EQ(compare_with_interpreter(net, runtime()), "") << example;
  }
}

INGOT_ON_DEVICES(WithoutTensorCores, (std::vector<std::string>{"emulated_gtx16", "gpu_gtx16"}));

TEST(Attention, NeedsMemoryInProportionToItsLengthWithoutTensorCores) {
  const auto bytes = [](const codegen::Target& target, int64_t features, const Sym& length,
                        int64_t actual) {
    Network net;
    const Value x = net.input({8, length, features});
    net.output(attention(x, x, x, {}, {0.1}));
    const jit::Plan plan = jit::make_plan(net.graph(), {}, target);
    const SymValues sizes{{"length", actual}};
    return jit::bind_plan(plan, jit::bind_steps(plan.steps, sizes), sizes).arena_bytes;
  };
  const Sym length = Sym::size("length");
  for (const codegen::Target& target :
       {kAmpere.exact(), codegen::Target::parse("sm_75"), codegen::Target::cpu(32, 16)}) {
    for (const int64_t features : {30, 512}) {
      EXPECT_LE(bytes(target, features, 20480, 20480), 10 * bytes(target, features, 2048, 2048));
      EXPECT_LE(bytes(target, features, length, 20480), 10 * bytes(target, features, length, 2048));
    }
  }
}

}  // namespace
}  // namespace ingot::tests
