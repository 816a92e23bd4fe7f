// Engines that branch, loop, or have sizes that data decides.

#include "ir/vocabulary/flow.h"
#include "aot/branching.h"
#include "ir/interpreter/interpreter.h"
#include "runtime/exec/model.h"
#include "runtime/tools/verifier.h"
#include "tests/support/cases.h"
#include "tests/support/devices.h"
#include "tests/support/errors.h"

namespace ingot::tests {
namespace {

class Flow : public OnDevice {
 protected:
  static runtime::Context context_for(const Network& net) {
    return runtime::Context(std::make_shared<runtime::Model>(runtime(), net.engine()));
  }
};

TEST_P(Flow, CarriesAndStacksThroughTensorCores) {
  Network net(DType::Float16);
  const Value steps = net.input({net.size("n", {7, 7, 0, 2}), 24, 64});
  const Value w = net.weight({64, 64}, 256);
  const auto step = [&](const Sym& trip, const Values& state) {
    const Value next = unary(Opcode::Tanh, matmul(state[0] + slice(steps, 0, trip, 1), w));
    return Trip{{next}, {normalize(Norm::Softmax, next, {2})}};
  };
  for (const Value y : ir::repeat(net.graph(), steps->dim(0), {net.input({1, 24, 64})}, step))
    net.output(y);
  EXPECT_EQ(compare_with_interpreter(net, runtime()), "");
}

TEST_P(Flow, TakesEitherBranch) {
  Network net;
  const Value x = net.input({net.size("n", {3, 40, 3, 3, 3, 3}), 8});
  const Sym is_low = min(ir::measured(is_negative(reduce(Opcode::Add, x, {0, 1}))), 1);
  const aot::Arm doubled = [&] { return Values{concat({x, -x}, 0)}; };
  const aot::Arm largest = [&] { return Values{reduce(Opcode::Max, x, {0})}; };
  net.output(relu(aot::branch(net.graph(), is_low, doubled, largest)[0]));
  EXPECT_EQ(compare_with_interpreter(net, runtime()), "");
}

TEST_P(Flow, LeavesNothingOverBetweenRuns) {
  Network net;
  const Value x = net.input({net.size("n", {300, 0, 1, 300, 300, 37})});
  const Value negative = take(x, 0, ir::places_of_true(is_negative(x)));
  net.output(ir::sorted_places(unsqueeze(negative, 0)));
  net.output(reduce(Opcode::Max, negative, {0}));
  EXPECT_EQ(compare_with_interpreter(net, runtime()), "");
}

TEST_P(Flow, RecoversFromSizesThatDoNotFit) {
  Network net(DType::Int64);
  const Value x = net.input({6});
  const Sym rows = ir::measured_count(net.input({}));
  const std::string y = net.output(reshape(x, {rows, 6 / rows}));
  runtime::Context context = context_for(net);
  const Tensor numbers = net.make_inputs({})[0];
  set_inputs(context, {numbers, Tensor::of(DType::Int64, {}, {int64_t{4}})});
  EXPECT_EQ(context.ports().output_shape(y), Ints({-1, -1}));
  EXPECT_TRUE(fails_saying<Error>("do not fit", [&] {
    context.enqueue();
    context.wait();
  }));
  EXPECT_THROW(context.read_output(y), Error);
  set_inputs(context, {numbers, Tensor::of(DType::Int64, {}, {int64_t{3}})});
  context.enqueue();
  EXPECT_EQ(
      difference(context.read_output(y), Tensor::of(DType::Int64, {3, 2}, numbers.values()), 0),
      "");
}

TEST_P(Flow, KeepsStateInPlace) {
  Network net(DType::Int64);
  const Value state = net.input({1}, DType::Int64, std::vector<Scalar>{int64_t{1}});
  const auto twice = [](const Sym& /*trip*/, const Values& x) { return Trip{{x[0] * 2}}; };
  const std::string next = net.output(ir::repeat(net.graph(), 5, {state}, twice)[0]);
  const std::string last = net.output(state);
  net.alias(next, state);
  runtime::Context context = context_for(net);
  set_inputs(context, net.make_inputs({}));
  for (const int64_t before : {1, 32, 1024}) {
    context.enqueue();
    EXPECT_EQ(context.read_output(last).values()[0], Scalar(before));
    EXPECT_EQ(context.read_output(next).values()[0], Scalar(before * 32));
  }
}

TEST_P(Flow, GrowsACacheInPlaceBeforeACountIsRead) {
  Network net;
  const Value cache = net.input({4096, 8}, DType::Float32, std::vector<Scalar>{0.0});
  const Value place = net.input({1, 1}, DType::Int64, 1);
  const Value row = net.input({1, 8}, DType::Float32, std::vector<Scalar>{-1.0, 1.0});
  const Value grown = scatter(cache, row, {place, iota(net.graph(), {8}, 0)});
  const std::string found =
      net.output(places_of_true(is_negative(reshape(slice(grown, 0, 0, 4), {32}))));
  net.alias(net.output(grown), cache);
  runtime::Context context = context_for(net);
  set_inputs(context, net.make_inputs({}));
  for (const int64_t step : {0, 1, 2}) {
    context.set_input(place->as<Input>()->name, Tensor::of(DType::Int64, {1, 1}, {step}));
    context.observe([](const runtime::Inference&) {});
    context.enqueue();
    EXPECT_EQ(context.read_output(found).shape, Ints{4 * (step + 1)});
  }
  const int64_t cache_bytes = 4096 * 8 * sizeof(float);
  EXPECT_LT(context.device_bytes(), cache_bytes * 5 / 4) << "there is no second copy of the cache";
}

TEST_P(Flow, LeavesItsStateAsItWasWhenItIsOnlyObserved) {
  Network net(DType::Int64);
  const Value state = net.input({2}, DType::Int64, std::vector<Scalar>{int64_t{1}});
  const Value next = scatter(state, net.input({1}, DType::Int64, std::vector<Scalar>{int64_t{0}}),
                             {iota(net.graph(), {1}, 0)});
  net.output(places_of_true(cast(next, DType::Bool)));
  net.alias(net.output(next), state);
  runtime::Context context = context_for(net);
  set_inputs(context, net.make_inputs({}));
  context.observe([](const runtime::Inference&) {});
  EXPECT_EQ(context.read_inputs()[0].values(), std::vector<Scalar>(2, int64_t{1}));
}

TEST_P(Flow, SwapsStatesThroughALoopThatMakesNoTrip) {
  Network net(DType::Int64);
  const Values states{net.input({3000}), net.input({3000})};
  const Sym trips = net.input({net.size("n", {})})->dim(0);
  const Values kept = ir::repeat(net.graph(), trips, states, [](const Sym&, const Values& x) {
    return Trip{{x[0] + 1, x[1] + 1}};
  });
  const std::string first = net.output(kept[1]);
  net.alias(first, states[0]);
  net.alias(net.output(kept[0]), states[1]);
  runtime::Context context = context_for(net);
  const std::vector<Tensor> inputs = net.make_inputs({{"n", 0}});
  set_inputs(context, inputs);
  context.enqueue();
  EXPECT_EQ(difference(context.read_inputs()[0], inputs[1], 0), "");
  EXPECT_EQ(difference(context.read_inputs()[1], inputs[0], 0), "");
}

TEST_P(Flow, RunsInTheScratchThatItAskedForWhateverTheDataDecides) {
  Network net;
  const auto deep = [&](Value x) { return linear(net, relu(linear(net, x, 64)), 8); };
  const Value y = deep(net.input({100, 8}));
  const Sym rows = ir::measured_count(
      net.input({}, DType::Int64, std::vector<Scalar>{int64_t{900}}) +
      cast(less(reduce(Opcode::Max, y, {0, 1}), scalar_like(y, -1e9)), DType::Int64));
  net.output(deep(broadcast_to(slice(y, 0, 0, 1), {rows, 8}) +
                  cast(iota(net.graph(), {rows, 8}, 0), y->type) * 1e-3));
  runtime::Context context = context_for(net);
  const runtime::Needs needs = find_needs(context.model(), {});
  EXPECT_GE(needs.scratch, 100 * 64 * 4);
  EXPECT_LT(needs.scratch, 900 * 64 * 4);
  EXPECT_FALSE(needs.are_exact);
  context.borrow_scratch(runtime()->allocate(needs.scratch));
  const std::vector<Tensor> inputs = net.make_inputs({});
  set_inputs(context, inputs);
  context.enqueue();
  EXPECT_EQ(difference(context.read_output(net.graph().output_names()[0]),
                       interpret(net.graph(), net.engine()->weights, inputs)[0],
                       tolerance_for(DType::Float32, runtime()->device().target())),
            "");
}

TEST_P(Flow, IsVerifiedKernelByKernel) {
  Network net(DType::Float16);
  const auto louder = [&](const Sym& /*trip*/, const Values& x) {
    return Trip{{matmul(x[0], transposed(x[0]))}};
  };
  net.output(ir::repeat(net.graph(), net.input({net.size("n", {})})->dim(0), {net.input({32, 32})},
                        louder)[0]);
  runtime::Context context = context_for(net);
  set_inputs(context, net.make_inputs({{"n", 1}}));
  EXPECT_TRUE(verify(context, {}).is_right);
  set_inputs(context, net.make_inputs({{"n", 4}}));
  const runtime::Verdict verdict = verify(context, {});
  EXPECT_TRUE(!verdict.is_right && verdict.suspect && verdict.suspect->overflows);
}

INGOT_ON_DEVICES(Flow, all_devices());

}  // namespace
}  // namespace ingot::tests
