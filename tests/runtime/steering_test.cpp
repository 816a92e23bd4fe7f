// Flow that a GPU does by itself, and the waits that are left.

#include "aot/branching.h"
#include "ir/interpreter/interpreter.h"
#include "ir/vocabulary/flow.h"
#include "support/os.h"
#include "support/progress.h"
#include "tests/support/cases.h"
#include "tests/support/devices.h"
#include "tests/support/errors.h"

namespace ingot::tests {
namespace {

Value negatives_of(Value x) { return take(x, 0, places_of_true(is_negative(x))); }

Sym is_total_negative(Value x) {
  return is_any_true(is_negative(reduce(Opcode::Add, x, count_up(0, x->rank()))));
}

Tensor integer(int64_t value) { return Tensor::of(DType::Int64, {}, {value}); }

/// Doubles `x` until it has reached `goal`, which from zero it never does.
Values double_until(Value x, Value goal, const Sym& limit) {
  return repeat(*x->graph, limit, {x}, [&](const Sym& /*trip*/, const Values& last) {
    const Value next = last[0] * 2;
    return Trip{
        {next}, limit == kLargestSize ? Values() : Values{next}, is_any_true(less(next, goal))};
  });
}

class Steering : public OnDevice {
 protected:
  static runtime::Context context_for(const Network& net,
                                      const runtime::DeviceOptions& options = {}) {
    return runtime::Context(std::make_shared<runtime::Model>(runtime(options), net.engine()));
  }

  /// Checks the results, and tells how an inference went whose shapes had come before.
  static runtime::InferenceStats stats_of(Network& net,
                                          const runtime::DeviceOptions& options = {}) {
    EXPECT_EQ(compare_with_interpreter(net, runtime(options)), "");
    runtime::Context context = context_for(net, options);
    context.configure({runtime::Strategy::None});
    set_inputs(context, net.make_inputs(net.rounds().back()));
    for (int i = 0; i < 2; ++i) context.enqueue();
    context.wait();
    return context.stats();
  }

  static void expect_one_graph(Network& net, const runtime::DeviceOptions& options = {}) {
    const runtime::InferenceStats stats = stats_of(net, options);
    EXPECT_EQ(stats.why_no_graph, "");
    EXPECT_EQ(stats.waits, 0);
  }
};

TEST_P(Steering, KeepsACountOnTheDevice) {
  Network net(DType::Float16);
  const Value x = net.input({net.size("n", {300, 0, 1, 70, 300, 300}), 64});
  const Value rows =
      take(x, 0, places_of_true(is_negative(reshape(slice(x, 1, 0, 1), {x->dim(0)}))));
  const Value y = linear(net, rows, 32);
  net.output(matmul(transposed(y), y));
  net.output(normalize(Norm::Softmax, y, {0}));
  expect_one_graph(net);
}

TEST_P(Steering, TakesEitherBranchInOneGraph) {
  Network net;
  const Value x = net.input({net.size("n", {9, 9, 9, 9, 9, 9, 9, 9})});
  const aot::Arm fewer = [&] { return Values{negatives_of(x), x}; };
  const aot::Arm more = [&] { return Values{concat({x, -x}, 0), x * 2}; };
  for (const Value y : aot::branch(net.graph(), is_total_negative(x), fewer, more)) net.output(y);
  expect_one_graph(net);
}

TEST_P(Steering, LoopsUntilTheDataSaysSo) {
  Network net(DType::Int64);
  const Value x = net.input({3}, DType::Int64, 20) + 1;
  const Value goal = net.input({net.size("n", {1, 1, 1})}, DType::Int64, 5000);
  net.output(double_until(x, reshape(slice(goal, 0, 0, 1), {}), kLargestSize)[0]);
  for (const Value y : double_until(x, scalar_like(x, 300), 50)) net.output(y);
  expect_one_graph(net);
  expect_one_graph(net, {.processors = 16});
}

TEST_P(Steering, LetsSlotsTradePlaces) {
  Network net(DType::Int8);
  const Values first{net.input({5001}), net.input({5001})};
  const auto trade = [](const Sym& /*trip*/, const Values& x) {
    return Trip{{x[1], x[0]}, {x[0]}};
  };
  for (const Value y :
       repeat(net.graph(), net.input({net.size("n", {0, 1, 4, 5})})->dim(0), first, trade))
    net.output(y);
  expect_one_graph(net);
}

TEST_P(Steering, WaitsOnceForSizesThatHaveNoBound) {
  Network net;
  net.graph().set_origins({"sizes"});
  const Sym rows = measured_count(net.input({}, DType::Int64, 9));
  const Sym columns = measured_count(net.input({}, DType::Int64, 9));
  const Value x = cast(iota(net.graph(), {rows * columns}, 0), net.type()) - 7.5;
  net.output(double_until(negatives_of(x), scalar_like(x, -99), 3)[1]);
  const runtime::InferenceStats stats = stats_of(net);
  EXPECT_EQ(stats.why_no_graph,
            "the host waits for what 'sizes' decides, as that size has no bound");
  EXPECT_EQ(stats.waits, 1);
}

TEST_P(Steering, WaitsWhereTheBoundWouldTakeTooMuchMemory) {
  Network net;
  const Value x = net.input({net.size("n", {40, 20000})});
  const Value few = negatives_of(x + 0.99);
  net.output(unsqueeze(few, 0) * unsqueeze(few, 1));
  const runtime::InferenceStats stats = stats_of(net);
  EXPECT_TRUE(stats.why_no_graph.ends_with("too much memory")) << stats.why_no_graph;
  EXPECT_EQ(stats.waits, 1);
}

TEST_P(Steering, GrowsAStackWhoseLimitIsFarOff) {
  Network net(DType::Int64);
  const Value x = net.input({1000}, DType::Int64, 20) + 1;
  net.output(double_until(x, scalar_like(x, 300), 1'000'000)[1]);
  EXPECT_EQ(stats_of(net).waits, 10) << "before each of nine trips, and after the last";
}

TEST_P(Steering, TellsOfSizesThatDoNotFitAndKeepsItsState) {
  Network net(DType::Int64);
  const Value x = net.input({4});
  const Value state = net.input({2});
  const Value kept = negatives_of(x);
  net.graph().require(equal(kept->dim(0), 2), "{} of {} are negative", {kept->dim(0), 4});
  const std::string y = net.output(reshape(kept, {2}));
  net.alias(net.output(state + 1), state);
  runtime::Context context = context_for(net);
  const auto run = [&](const Ints& numbers) {
    context.set_input(x->as<Input>()->name,
                      Tensor::of(DType::Int64, {4}, {numbers.begin(), numbers.end()}));
    context.enqueue();
    return context.read_output(y).values();
  };
  set_inputs(context, net.make_inputs({}));
  for (int round = 0; round < 2; ++round) {
    const std::vector<Scalar> before = context.read_inputs()[1].values();
    EXPECT_TRUE(fails_saying<Error>("3 of 4 are negative", [&] { run({-1, -2, 3, -4}); }));
    EXPECT_EQ(context.read_inputs()[1].values(), before);
    EXPECT_EQ(run({-1, 2, -3, 4}), (std::vector<Scalar>{int64_t{-1}, int64_t{-3}}));
    EXPECT_NE(context.read_inputs()[1].values(), before);
  }
}

TEST_P(Steering, MindsWhatABranchRequiresOnlyIfItIsTaken) {
  Network net(DType::Int64);
  const Value x = net.input({net.size("n", {})});
  const Value choice = net.input({});
  const aot::Arm tail = [&] {
    net.graph().require(non_negative(x->dim(0) - 5), "it is too short");
    return Values{slice(x, 0, 5, x->dim(0) - 5)};
  };
  const aot::Arm all = [&] { return Values{x + 1}; };
  const std::string y =
      net.output(aot::branch(net.graph(), is_total_negative(choice), tail, all)[0]);
  runtime::Context context = context_for(net);
  const auto shape_for = [&](int64_t length, int64_t chosen) {
    set_inputs(context, {net.make_inputs({{"n", length}})[0], integer(chosen)});
    context.enqueue();
    return context.read_output(y).shape;
  };
  EXPECT_EQ(shape_for(3, 1), Ints{3});
  EXPECT_TRUE(fails_saying<Error>("too short", [&] { shape_for(3, -1); }));
  EXPECT_EQ(shape_for(8, -1), Ints{3});
  EXPECT_EQ(context.stats().waits, 0);
}

TEST_P(Steering, WaitsForAnOutputWhoseMemoryIsLessThanItsBound) {
  Network net;
  const std::string y = net.output(negatives_of(net.input({100})));
  runtime::Context context = context_for(net);
  const std::vector<Tensor> inputs = net.make_inputs({});
  const Tensor expected = interpret(net.graph(), {}, inputs)[0];
  set_inputs(context, inputs);
  for (const int64_t capacity : {400, 396}) {
    const runtime::Allocation memory = runtime()->allocate(capacity);
    context.ports().bind_output(y, memory.address, capacity);
    context.enqueue();
    EXPECT_EQ(context.stats().waits, capacity == 400 ? 0 : 1);
    EXPECT_EQ(difference(context.read_output(y), expected, 0), "");
  }
}

TEST_P(Steering, IsDoneByTheHostWithoutGraphs) {
  Network net(DType::Int64);
  const Value x = net.input({});
  const std::string y = net.output(double_until(x, net.input({}), kLargestSize)[0]);
  runtime::Context context = context_for(net);
  context.configure({.uses_graphs = false});
  set_inputs(context, {integer(3), integer(40)});
  context.enqueue();
  EXPECT_EQ(context.read_output(y).values()[0], Scalar(int64_t{48}));
  EXPECT_EQ(context.stats().waits, 5);
}

TEST_P(Steering, CancelsALoopThatHasNoEnd) {
  Network net(DType::Int64);
  const Value x = net.input({});
  const std::string y = net.output(double_until(x, net.input({}), kLargestSize)[0]);
  runtime::Context context = context_for(net);
  const auto run = [&](int64_t start) {
    set_inputs(context, {integer(start), integer(40)});
    context.enqueue();
    return context.read_output(y).values()[0];
  };
  EXPECT_EQ(run(5), Scalar(int64_t{40}));
  int calls = 0;
  observe_progress([&](const char* /*stage*/, int64_t, int64_t) { return ++calls < 3; });
  EXPECT_THROW(run(0), Cancelled);
  observe_progress({});
  EXPECT_EQ(run(3), Scalar(int64_t{48}));
}

/// Filters, branches and loops within each other, on a list of integers.
class RandomFlow {
 public:
  explicit RandomFlow(uint64_t seed) : generator_(seed) {}

  Value add(Value x, int depth) {
    for (int64_t steps = 1 + below(2); steps > 0; --steps) x = step(x, depth);
    return x;
  }

 private:
  int64_t below(int64_t limit) { return static_cast<int64_t>(generator_() % limit); }

  static Value total_of(Value x) { return reduce(Opcode::Add, x, {0}); }
  static Value small(Value x) { return elementwise(Opcode::Rem, {x, scalar_like(x, 17)}); }

  Value step(Value x, int depth) {
    switch (below(depth > 0 ? 9 : 5)) {
      case 0: return negatives_of(x) + 5;
      case 1: return concat({x, negatives_of(-x)}, 0);
      case 2: return small(scan(x, 0));
      case 3: return slice(x, 0, 0, min(x->dim(0), measured_count(total_of(x) + 9)));
      case 4: return concat({x, iota(*x->graph, {measured_count(small(total_of(x)))}, 0) - 3}, 0);
      case 5:
      case 6: return branch(x, depth - 1);
      default: return loop(x, depth - 1);
    }
  }

  Value branch(Value x, int depth) {
    const auto arm = [&](uint64_t seed) -> aot::Arm {
      return [=] { return Values{RandomFlow(seed).add(x, depth)}; };
    };
    const aot::Arm then = arm(generator_());
    return aot::branch(*x->graph, is_total_negative(x), then, arm(generator_()))[0];
  }

  Value loop(Value x, int depth) {
    const uint64_t seed = generator_();
    const bool changes_size = below(4) == 0;
    const bool may_stop = below(2) == 0;
    const auto body = [&](const Sym& trip, const Values& carried) {
      const Value y = RandomFlow(seed).add(carried[0], depth);
      const Value total = small(total_of(y) + size_value(*x->graph, trip));
      return Trip{{changes_size ? y : small(carried[0] + total)},
                  {total},
                  may_stop ? is_total_negative(total - 9) : 1};
    };
    const Values results = repeat(*x->graph, below(2) == 0 ? 3 : min(x->dim(0), 4), {x}, body);
    return concat({results[0], reshape(results[1], {results[1]->dim(0)})}, 0);
  }

  std::mt19937_64 generator_;
};

/// INGOT_TEST_SEED picks others.
TEST_P(Steering, AgreesOnRandomFlow) {
  const uint64_t count = GetParam().starts_with("gpu") ? 30 : 3;
  const uint64_t first = count * std::stoull(os::environment("INGOT_TEST_SEED").value_or("1"));
  for (uint64_t seed = first; seed < first + count; ++seed) {
    Network net(DType::Int64, seed);
    const Value x = net.input({net.size("n", {12, 12, 12, 0, 1, 12, 12})}, DType::Int64, 17) - 8;
    net.output(RandomFlow(seed).add(x, 2));
    EXPECT_EQ(compare_with_interpreter(net, runtime()), "") << "seed " << seed;
  }
}

INGOT_ON_DEVICES(Steering,
                 (Names{"emulated_sm_86", "emulated_sm_90", "gpu", "gpu_sm_75", "gpu_sm_86"}));

}  // namespace
}  // namespace ingot::tests
