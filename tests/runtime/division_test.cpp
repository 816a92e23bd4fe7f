// Engines that are divided by layers between cards.
#include "jit/schedule/division.h"
#include "aot/branching.h"
#include "ir/vocabulary/flow.h"
#include "runtime/exec/model.h"
#include "tests/support/cases.h"
#include "tests/support/devices.h"

namespace ingot::tests {
namespace {

/// A residual network, whose first result also skips all the layers.
void build_deep(Network& net, const Sym& rows, int layers = 6) {
  const Value first = linear(net, net.input({rows, 64}), 64);
  Value x = first;
  for (int i = 0; i < layers; ++i) x = x + linear(net, relu(linear(net, x, 128)), 64);
  net.output(x * first);
}

/// With a card of another kind after its own.
class Divided : public OnDevice {
 protected:
  static std::shared_ptr<runtime::Runtime> pair(std::vector<double> shares = {1, 1}) {
    const std::string other = GetParam() == "cpu"             ? "cpu"
                              : GetParam().starts_with("gpu") ? "gpu_sm_75"
                                                              : "emulated_sm_75";
    runtime::Devices devices;
    for (const std::string& name : {GetParam(), other})
      devices.push_back(open_device(name, {.allow_tf32 = false}));
    return std::make_shared<runtime::Runtime>(
        std::move(devices),
        runtime::RuntimeOptions{.cache = {test_cache()}, .shares = std::move(shares)});
  }
};

TEST_P(Divided, GivesTheResultsOfOneCard) {
  Network net;
  build_deep(net, net.size("n", {40, 0, 3}));
  const auto cards = pair();
  EXPECT_EQ(compare_with_interpreter(net, cards, 1), "");
  const auto model = std::make_shared<runtime::Model>(cards, net.engine());
  runtime::Context context(model);
  set_inputs(context, net.make_inputs(net.rounds()[0]));
  context.enqueue();
  context.wait();
  EXPECT_EQ(context.stats().crossing_bytes, 2 * 40 * 64 * 4) << "the stream, and what skips it";
}

TEST_P(Divided, UsesEachCardsOwnTensorCores) {
  Network net(DType::Float16);
  net.output(linear(net, relu(linear(net, net.input({200, 128}), 128)), 128));
  EXPECT_EQ(compare_with_interpreter(net, pair()), "");
}

TEST_P(Divided, SteersAndKeepsStateOnEitherSide) {
  for (const double share : {0.2, 5.0}) {
    Network net;
    const Value x = linear(net, net.input({net.size("n", {9, 2, 9}), 16}), 16);
    const Value state = net.input({1, 16});
    const Sym is_low = min(ir::measured(is_negative(reduce(Opcode::Add, x, {0, 1}))), 1);
    const aot::Arm once = [&] { return Values{linear(net, x, 16)}; };
    const aot::Arm doubled = [&] { return Values{concat({x, -x}, 0)}; };
    const Value w = net.weight({16, 16}, 16);
    const auto step = [&](const Sym& /*trip*/, const Values& y) { return Trip{{matmul(y[0], w)}}; };
    const Value chosen = linear(net, aot::branch(net.graph(), is_low, once, doubled)[0], 16);
    const Value y = linear(net, ir::repeat(net.graph(), 3, {chosen}, step)[0], 16);
    net.output(y + slice(x, 0, 0, 1));
    net.alias(net.output(state + reduce(Opcode::Max, y, {0})), state);
    net.output(x);
    EXPECT_EQ(compare_with_interpreter(net, pair({share, 1}), 1), "") << share;
  }
}

INGOT_ON_DEVICES(Divided, (std::vector<std::string>{"cpu", "emulated_sm_86", "gpu"}));

/// Of the weights that the first of two cards gets.
double first_share(const jit::Card& first, const jit::Card& second, const Sym& rows = 1) {
  Network net(DType::Float16);
  build_deep(net, rows, 40);
  const int cut = jit::divide(net.graph(), {first, second}, {})[0].first;
  return cut / static_cast<double>(net.graph().size());
}

TEST(Division, GoesBySpeedAsFarAsMemoryAllows) {
  const codegen::Target slow = codegen::Target::parse("sm_86");
  codegen::Target fast = slow;
  fast.bytes_per_clock *= 3;
  EXPECT_NEAR(first_share({slow}, {slow}), 0.5, 0.07);
  EXPECT_NEAR(first_share({fast}, {slow}), 0.75, 0.1);
  EXPECT_NEAR(first_share({fast}, {slow}, 4096), 0.6, 0.15) << "more of this is arithmetic";
  constexpr int64_t kWeightBytes = int64_t{40} * 2 * 64 * 128 * 2;
  EXPECT_NEAR(first_share({fast, kWeightBytes / 4}, {slow}), 0.2, 0.05);
  EXPECT_NEAR(first_share({slow}, {fast, kWeightBytes / 4}), 0.8, 0.05);
  EXPECT_NEAR(first_share({fast, INT64_MAX, 1}, {slow, INT64_MAX, 4}), 0.2, 0.05);
}

}  // namespace
}  // namespace ingot::tests
