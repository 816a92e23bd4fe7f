// The plan for tensors of over 2³¹ elements. A view of that size calls for it, and takes no memory.
#include "ir/interpreter/interpreter.h"
#include "tests/support/cases.h"
#include "tests/support/devices.h"

namespace ingot::tests {
namespace {

using WideIndices = OnDevice;

Sym add_layers(Network& net) {
  const Sym height = net.size("height", {5});
  for (const int64_t channels : {64, 192})
    net.output(relu(convolved(net, net.input({2, channels, height, 4}), {channels / 2, 3, 2})));
  const Value both = linear(net, net.input({height, 40}), 96);
  net.output(silu(half_of(both, 0)) * half_of(both, 1));
  const Value row = net.input({height, 200});
  net.output(row - reduce(Opcode::Max, row, {1}));
  return height;
}

TEST_P(WideIndices, GiveTheSameResultsInGenericKernels) {
  Network plain(DType::Float16);
  add_layers(plain);
  Network net(DType::Float16);
  const Sym height = add_layers(net);
  const Value huge = broadcast_to(net.input({height, 1}), {height, int64_t{1} << 30});
  net.output(take(huge, 1, net.input({2}, DType::Int64)));

  runtime::Context context(std::make_shared<runtime::Model>(runtime(), net.engine()));
  context.configure({runtime::Strategy::None});
  const std::vector<Tensor> inputs = net.make_inputs(net.rounds().front());
  set_inputs(context, inputs);
  for (const jit::BoundStep& bound : inference_of(context).binding.steps)
    ASSERT_TRUE(bound.step->kernel.wide_indices);
  context.enqueue();
  const std::vector<Tensor> expected =
      interpret(plain.graph(), plain.engine()->weights, part(inputs, 0, 4));
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_EQ(difference(context.read_output(fmt::format("y{}", i)), expected[i],
                         tolerance_for(net.type(), runtime()->device().target())),
              "");
  }
}

INGOT_ON_DEVICES(WideIndices, all_devices());

}  // namespace
}  // namespace ingot::tests
