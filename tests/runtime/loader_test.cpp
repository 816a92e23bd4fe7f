#include "ir/interpreter/interpreter.h"
#include "jit/schedule/schedule.h"
#include "runtime_cache/database.h"
#include "tests/emulator/device.h"
#include "tests/support/cases.h"
#include "tests/support/devices.h"
#include "tests/support/files.h"

namespace ingot::tests {
namespace {

using runtime::RuntimeOptions;
using runtime_cache::Database;

class Starts : public OnDevice {
 protected:
  /// Gives how many kernels were compiled, and how many found.
  static std::pair<int64_t, int64_t> start(const std::string& cache) {
    const auto fresh = std::make_shared<runtime::Runtime>(
        runtime::open_device({GetParam() == "cpu" ? "cpu" : "cuda"}), RuntimeOptions{{cache}});
    Network net(DType::Float16);
    net.output(normalize(Norm::Softmax, linear(net, net.input({8, 16}), 24), {1}));
    EXPECT_EQ(compare_with_interpreter(net, fresh), "");
    return {fresh->loader().kernels_compiled(), fresh->loader().kernels_cached()};
  }

  TemporaryFolder folder;
};

TEST_P(Starts, AfterTheFirstCompileNothing) {
  const std::string cache = folder.path("new folder/缓存.sqlite");
  EXPECT_EQ(start(cache), std::pair(3L, 0L));
  EXPECT_EQ(start(cache), std::pair(0L, 3L));
}

TEST_P(Starts, MendADamagedKernel) {
  const std::string cache = folder.path("cache");
  start(cache);
  Database(cache).execute("UPDATE entries SET data = zeroblob(100) WHERE rowid = 1");
  EXPECT_EQ(start(cache), std::pair(1L, 2L));
  EXPECT_EQ(start(cache), std::pair(0L, 3L));
}

TEST_P(Starts, GiveTheSameBitsHoweverKernelsAreBatched) {
  Network net(DType::Float16);
  Value x = net.input({200, 64});
  for (const int64_t width : {72, 256, 40, 512, 96, 64})
    x = normalize(Norm::Softmax, linear(net, x, width) * 8, {1});
  net.output(x);
  const std::vector<Tensor> inputs = net.make_inputs({});
  const auto run = [&](const std::string& cache, int threads) {
    RuntimeOptions options{{folder.path(cache)}};
    options.compile_threads = threads;
    const auto fresh = std::make_shared<runtime::Runtime>(
        runtime::open_device({GetParam() == "cpu" ? "cpu" : "cuda"}), options);
    runtime::Context context(std::make_shared<runtime::Model>(fresh, net.engine()));
    set_inputs(context, inputs);
    context.enqueue();
    return std::pair(digest_of(context.read_output("y0").data.bytes),
                     fresh->loader().kernels_compiled());
  };
  const auto together = run("together", 1);
  EXPECT_EQ(run("apart", 32), together);
  EXPECT_EQ(run("together", 32), std::pair(together.first, 0L));
}

TEST_P(Starts, DoWithoutACacheThatCannotBeUsed) {
  const std::string notes = folder.write("notes.txt", std::string(5000, 'x'));
  EXPECT_EQ(start(notes), std::pair(3L, 0L));
  EXPECT_EQ(start(notes + "/below"), std::pair(3L, 0L));
  EXPECT_EQ(read_file(notes), std::string(5000, 'x'));
}

INGOT_ON_DEVICES(Starts, (std::vector<std::string>{"cpu", "gpu"}));

TEST(PortableKernels, ServeAnyCardOfTheArchitecture) {
  const TemporaryFolder folder;
  Network net(DType::Float16);
  net.output(
      normalize(Norm::Softmax, linear(net, net.input({net.size("rows", {}), 2048}), 24), {1}));
  codegen::Target card = codegen::Target::parse("sm_86");
  const runtime::Runtime server(emulator::open(card), {{folder.path("shipped")}});
  server.loader().load(
      runtime::Draft{jit::Schedule(*net.engine(), card).usual_plans(card, 1)}.programs());

  for (const int64_t processors : {2, 170}) {
    card.processors = processors;
    const auto user = std::make_shared<runtime::Runtime>(
        emulator::open(card), RuntimeOptions{{"", {folder.path("shipped")}}});
    runtime::Context context(std::make_shared<runtime::Model>(user, net.engine()));
    const std::vector<Tensor> inputs = net.make_inputs({{"rows", 19}});
    set_inputs(context, inputs);
    context.enqueue();
    EXPECT_EQ(difference(context.read_output("y0"),
                         interpret(net.graph(), net.engine()->weights, inputs)[0],
                         tolerance_for(net.type(), card)),
              "");
    EXPECT_EQ(user->loader().kernels_compiled(), 0);
  }
}

TEST(TunedSteps, KeepTheirOwnUnknownSizes) {
  Network net(DType::Float16);
  for (const char* rows : {"some", "others"})
    net.output(reduce(Opcode::Max, net.input({net.size(rows, {}), 24}), {0}));
  const codegen::Target card = codegen::Target::parse("sm_86");
  const auto plan = std::make_shared<jit::Plan>(plans_of(net, card).front());
  const auto tactics = std::make_shared<runtime::Tactics>();
  for (const jit::Step& step : plan->steps)
    (*tactics)[runtime::work_key(step, {})] = list_candidates(step.kernel, card, {}).back().tactic;
  ASSERT_EQ(2 * tactics->size(), plan->steps.size());

  runtime::Runtime emulated(emulator::open(card));
  for (const jit::Step& step : write_steps(emulated.loader(), {plan, {}, card, false, tactics})) {
    EXPECT_EQ(step.programs.front().scalars,
              list_candidates(step.kernel, card, {}).back().generate().scalars);
  }
}

TEST(PinnedKernels, KeepTheirTacticsWhenTheyAreMadeAgain) {
  Network net(DType::Float16);
  net.output(reduce(Opcode::Max, net.input({net.size("rows", {}), 24}), {0}));
  const codegen::Target card = codegen::Target::parse("sm_86");
  const auto emulated = std::make_shared<runtime::Runtime>(emulator::open(card));
  runtime::Context context(std::make_shared<runtime::Model>(emulated, net.engine()));
  const auto step_for = [&](int64_t rows) {
    set_inputs(context, net.make_inputs({{"rows", rows}}));
    return inference_of(context).variant.steps->back();
  };
  const SymValues sizes{{"rows", 1000}};
  context.configure({runtime::Strategy::Eager});
  const jit::Step usual = step_for(1000);
  const std::string tuned = list_candidates(usual.kernel, card, sizes).back().tactic;
  ASSERT_NE(tuned, usual.programs.front().tactic);
  emulated->loader().set_tactics({{runtime::work_key(usual, sizes), tuned}});
  context.configure({runtime::Strategy::Eager});
  EXPECT_EQ(step_for(1000).programs.front().tactic, tuned);

  context.configure({.strategy = runtime::Strategy::None, .pins_kernels = true});
  step_for(1000);
  emulated->loader().set_tactics({});
  for (int64_t rows = 1; rows < 50; ++rows) step_for(rows);
  EXPECT_EQ(step_for(1000).programs.front().tactic, tuned);
}

}  // namespace
}  // namespace ingot::tests
