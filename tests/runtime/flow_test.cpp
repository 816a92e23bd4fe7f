// Engines that the host steers.

#include "aot/branching.h"
#include "aot/looping.h"
#include "aot/measuring.h"
#include "aot/ops/prefixes.h"
#include "aot/ops/sorting.h"
#include "runtime/verifier.h"
#include "tests/support/cases.h"
#include "tests/support/devices.h"
#include "tests/support/errors.h"

namespace ingot::tests {
namespace {

using aot::Trip;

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
  for (const Value y : aot::repeat(net.graph(), steps->dim(0), {net.input({1, 24, 64})}, step))
    net.output(y);
  EXPECT_EQ(compare_with_interpreter(net, runtime()), "");
}

TEST_P(Flow, TakesEitherBranch) {
  Network net;
  const Value x = net.input({net.size("n", {3, 40, 3, 3, 3, 3}), 8});
  const Sym is_low = min(aot::measured(is_negative(reduce(Opcode::Add, x, {0, 1}))), 1);
  const aot::Arm doubled = [&] { return Values{concat({x, -x}, 0)}; };
  const aot::Arm largest = [&] { return Values{reduce(Opcode::Max, x, {0})}; };
  net.output(relu(aot::branch(net.graph(), is_low, doubled, largest)[0]));
  EXPECT_EQ(compare_with_interpreter(net, runtime()), "");
}

TEST_P(Flow, LeavesNothingOverBetweenRuns) {
  Network net;
  const Value x = net.input({net.size("n", {300, 0, 1, 300, 300, 37})});
  const Value negative = take(x, 0, aot::places_of_true(is_negative(x)));
  net.output(aot::sorted_places(unsqueeze(negative, 0)));
  net.output(reduce(Opcode::Max, negative, {0}));
  EXPECT_EQ(compare_with_interpreter(net, runtime()), "");
}

TEST_P(Flow, RecoversFromSizesThatDoNotFit) {
  Network net(DType::Int64);
  const Value x = net.input({6});
  const Sym rows = aot::measured_count(net.input({}));
  const std::string y = net.output(reshape(x, {rows, 6 / rows}));
  runtime::Context context = context_for(net);
  const Tensor numbers = net.make_inputs({})[0];
  set_inputs(context, {numbers, Tensor::of(DType::Int64, {}, {int64_t{4}})});
  EXPECT_EQ(context.ports().output_shape(y), Ints({-1, -1}));
  EXPECT_TRUE(fails_saying<Error>("do not fit", [&] { context.enqueue(); }));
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
  const std::string next = net.output(aot::repeat(net.graph(), 5, {state}, twice)[0]);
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

TEST_P(Flow, IsVerifiedKernelByKernel) {
  Network net(DType::Float16);
  const auto louder = [&](const Sym& /*trip*/, const Values& x) {
    return Trip{{matmul(x[0], transposed(x[0]))}};
  };
  net.output(aot::repeat(net.graph(), net.input({net.size("n", {})})->dim(0), {net.input({32, 32})},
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
