#include "ir/interpreter/interpreter.h"
#include "support/error.h"
#include "tests/support/cases.h"
#include "tests/support/devices.h"
#include "tests/support/errors.h"

namespace ingot::tests {
namespace {

using runtime::Context;

class Contexts : public OnDevice {
 protected:
  static std::shared_ptr<runtime::Model> load(Network& net) {
    return std::make_shared<runtime::Model>(runtime(), net.engine());
  }
  static Tensor integers(const Ints& values) {
    return Tensor::of(DType::Int64, {std::ssize(values)}, {values.begin(), values.end()});
  }
};

TEST_P(Contexts, ReportAnIndexOutOfRangeAndRecover) {
  Network net(DType::Int64);
  const Value table = net.input({3});
  net.output(take(table, 0, net.input({2})));
  Context context(load(net));
  for (const int64_t outside : {int64_t{3}, int64_t{-4}, int64_t{1} << 32}) {
    set_inputs(context, {integers({7, 8, 9}), integers({0, outside})});
    context.enqueue();
    EXPECT_TRUE(fails_saying<Error>("out of range", [&] { context.read_output("y0"); }));
    EXPECT_THROW(context.read_output("y0"), Error);
  }
  context.set_input("x1", integers({-3, 2}));
  context.enqueue();
  EXPECT_EQ(difference(context.read_output("y0"), integers({7, 9}), 0), "");
}

TEST_P(Contexts, CarryStateInPlaceOverTwentySteps) {
  Network net(DType::Float32);
  const Value cache = net.input({20, 8});
  const Value row = net.input({1, 1}, DType::Int64, 20);
  const Value updated =
      scatter(cache, unary(Opcode::Tanh, net.input({1, 8})), {row, iota(net.graph(), {1, 8}, 1)});
  net.alias(net.output(updated), cache);
  net.output(reduce(Opcode::Max, updated, {0}));
  Context context(load(net));
  std::vector<Tensor> inputs = net.make_inputs({});
  context.set_input("x0", inputs[0]);
  for (int64_t step = 0; step < 20; ++step) {
    inputs = {inputs[0], Tensor::of(DType::Int64, {1, 1}, {step}), net.make_inputs({})[2]};
    context.set_input("x1", inputs[1]);
    context.set_input("x2", inputs[2]);
    context.enqueue();
    const std::vector<Tensor> expected = interpret(net.graph(), {}, inputs);
    EXPECT_EQ(difference(context.read_output("y0"), expected[0], 1e-6), "") << step;
    EXPECT_EQ(difference(context.read_output("y1"), expected[1], 1e-6), "") << step;
    inputs[0] = expected[0];
  }
  EXPECT_EQ(context.stats().launches, 2);  // Neither copies the cache.

  context.set_input("x1", Tensor::of(DType::Int64, {1, 1}, {int64_t{20}}));
  context.enqueue();
  EXPECT_THROW(context.wait(), Error);
  context.set_input("x1", inputs[1]);
  context.enqueue();
  EXPECT_EQ(difference(context.read_output("y0"), inputs[0], 1e-6), "")
      << "a bad position spoiled it";
}

TEST_P(Contexts, WorkInTheCallersMemoryAsItMoves) {
  Network net(DType::Int64);
  net.output(net.input({2}) + 1);
  Context context(load(net));
  const runtime::Allocation memory = runtime()->device().allocate(64);
  context.queue().upload(memory.address, integers({10, 20}).data.bytes);
  for (const runtime::Address from : {0, 16, 32}) {
    context.ports().bind_input("x0", {DType::Int64, {2}, memory.address + from});
    context.ports().bind_output("y0", memory.address + from + 16, 16);
    context.enqueue();
  }
  EXPECT_EQ(difference(context.read_output("y0"), integers({13, 23}), 0), "");

  context.ports().bind_output("y0", memory.address, 8);
  EXPECT_TRUE(fails_saying<Error>("needs 16 bytes", [&] { context.enqueue(); }));
  context.ports().bind_output("y0", memory.address + 32, 16);
  EXPECT_TRUE(fails_saying<Error>("overlaps 'x0'", [&] { context.enqueue(); }));
  EXPECT_TRUE(fails_saying<Error>(
      "multiple of 16", [&] { context.ports().bind_output("y0", memory.address + 8, 16); }));
}

TEST_P(Contexts, GiveTheSameBitsEveryTime) {
  Network net(DType::Float16);
  net.output(linear(net, net.input({16, 8192}), 32));
  Context context(load(net));
  set_inputs(context, net.make_inputs({}));
  context.enqueue();
  const Tensor first = context.read_output("y0");
  for (int run = 0; run < 5; ++run) {
    context.enqueue();
    EXPECT_EQ(difference(context.read_output("y0"), first, 0), "");
  }
}

TEST_P(Contexts, StreamTheWeightsThatAreBeyondTheBudget) {
  Network net(DType::Float16);
  Value x = net.input({24, 64});
  for (int layer = 0; layer < 4; ++layer) x = relu(linear(net, x, 64));
  net.output(x);
  const std::vector<Tensor> inputs = net.make_inputs({});
  const auto model = load(net);
  Context context(model);
  set_inputs(context, inputs);
  context.enqueue();
  const Tensor resident = context.read_output("y0");
  const int64_t all = model->weights().constants()->device_bytes();

  for (const int64_t budget : {all / 4, int64_t{0}}) {
    model->reload_weights({.budget = budget});
    context.enqueue();
    EXPECT_EQ(difference(context.read_output("y0"), resident, 0), "");
    if (runtime()->device().reads_host_memory()) continue;
    const auto constants = model->weights().constants();
    EXPECT_LE(constants->device_bytes(), budget);
    EXPECT_EQ(constants->device_bytes() + constants->streamed_bytes(), all);
    EXPECT_EQ(context.stats().why_no_graph, "weights are being streamed");
  }
}

TEST_P(Contexts, GetAGraphWhenAShapeComesAgain) {
  Network net(DType::Int64);
  net.output(net.input({net.size("n", {})}) + 1);
  Context context(load(net));
  context.configure({.strategy = runtime::Strategy::None});
  const auto uses_graph = [&](int64_t n) {
    context.set_input("x0", integers(Ints(n, n)));
    context.enqueue();
    EXPECT_EQ(difference(context.read_output("y0"), integers(Ints(n, n + 1)), 0), "");
    return context.stats().why_no_graph.empty();
  };
  EXPECT_FALSE(uses_graph(1));
  EXPECT_FALSE(uses_graph(1000));  // Which moves the input and the output.
  EXPECT_TRUE(uses_graph(1));
  for (int64_t n = 2; n < 40; ++n) EXPECT_FALSE(uses_graph(n));
  EXPECT_FALSE(uses_graph(1)) << "the store of shapes has no bound";
}

INGOT_ON_DEVICES(Contexts, (std::vector<std::string>{"cpu", "emulated_sm_86", "gpu"}));

}  // namespace
}  // namespace ingot::tests
