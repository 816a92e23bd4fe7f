// What kernels find wrong as they run, and how the app hears of it.
#include <cmath>

#include "ir/interpreter/interpreter.h"
#include "support/error.h"
#include "support/log.h"
#include "tests/support/cases.h"
#include "tests/support/devices.h"
#include "tests/support/errors.h"

namespace ingot::tests {
namespace {

using runtime::Context;

class Faults : public OnDevice {
 protected:
  std::shared_ptr<runtime::Model> load() {
    return std::make_shared<runtime::Model>(runtime(), net.engine());
  }

  void layer(const std::string& name) { net.graph().set_origins({name}); }

  /// For one input, all of which is `value`.
  Tensor run(double value) {
    Context context(load());
    const Ints shape = evaluate(net.graph().inputs()[0]->shape, SymValues());
    const std::vector<Scalar> values(element_count(shape), value);
    set_inputs(context, {Tensor::of(DType::Float32, shape, values)});
    context.enqueue();
    return context.read_output("y0");
  }

  /// Each element of its result is 16 times one of the input's.
  Value amplified(Value x) { return matmul(x, filled(net.graph(), x->type, {16, 16}, 1.0)); }

  static Tensor integers(const Ints& values) {
    return Tensor::of(DType::Int64, {std::ssize(values)}, {values.begin(), values.end()});
  }

  Network net;
};

TEST_P(Faults, NameTheGatherWhoseIndexIsOutOfRange) {
  const Value words = net.input({2}, DType::Int64);
  const Value places = net.input({2}, DType::Int64);
  layer("words");
  const Value first = take(net.weight({5}), 0, words);
  layer("places");
  net.output(first + take(net.weight({3}), 0, places));
  Context context(load());
  for (const auto& [name, word, place] : {std::tuple{"'words'", 5, 2}, {"'places'", 4, 3}}) {
    set_inputs(context, {integers({0, word}), integers({place, 0})});
    context.enqueue();
    EXPECT_TRUE(fails_saying<Error>(name, [&] { context.wait(); }));
  }
}

TEST_P(Faults, FailALaterEnqueue) {
  net.output(take(net.weight({5}), 0, net.input({1}, DType::Int64)));
  Context context(load());
  set_inputs(context, {integers({5})});
  context.enqueue();
  context.queue().wait();  // As an app waits for its own stream.
  EXPECT_TRUE(fails_saying<Error>("out of range", [&] { context.enqueue(); }));
}

TEST_P(Faults, AreLoggedIfNothingWaitsForThem) {
  const Value ids = net.input({1}, DType::Int64);
  layer("embedding");
  net.output(take(net.weight({5}), 0, ids));
  std::string said;
  {
    Context context(load());
    set_inputs(context, {integers({5})});
    context.enqueue();
    redirect_log([&](LogLevel, const std::string& message) { said += message; }, LogLevel::Warning);
  }
  redirect_log(nullptr, LogLevel::Warning);
  EXPECT_NE(said.find("'embedding' is out of range"), std::string::npos) << said;
}

TEST_P(Faults, NameTheLayersWhereNarrowingOverflows) {
  const Value x = net.input({3, 16});
  layer("first");
  const Value y = amplified(x);
  layer("second");
  net.output(amplified(y));
  net.lower_precision(DType::Float16);

  // The last result passes 65504 too, but is never stored in float16.
  EXPECT_EQ(as_double(run(4094).values()[0]), 16 * 65504);
  EXPECT_TRUE(fails_saying<Error>("in 'first' is too large for float16", [&] { run(4096); }));
  EXPECT_TRUE(fails_saying<Error>("'first', 'second' kept in float32", [&] { run(-4096); }));
  EXPECT_TRUE(fails_saying<Error>("of an input is too large for float16", [&] { run(65520); }));
  EXPECT_EQ(as_double(run(INFINITY).values()[0]), INFINITY);
}

TEST_P(Faults, DoNotComeOfElementsPastATensorsEnd) {
  const Value y = matmul(net.input({3, 16}), filled(net.graph(), net.type(), {16, 9}, 1.0));
  layer("reciprocal");
  const Value small = 1 / (y + 1e-9);
  net.output(matmul(small, net.weight({9, 4})));
  net.lower_precision(DType::Float16);
  EXPECT_TRUE(std::isfinite(as_double(run(1).values()[0])));
}

TEST_P(Faults, DoNotComeOfTheModelsOwnFloat16) {
  const Value x = net.input({3, 16});
  layer("product");
  const Value y = amplified(x);
  layer("own_cast");
  net.output(cast(y * 2, DType::Float16));
  net.lower_precision(DType::Float16);
  EXPECT_EQ(as_double(run(4000).values()[0]), INFINITY);
}

INGOT_ON_DEVICES(Faults, all_devices());

}  // namespace
}  // namespace ingot::tests
